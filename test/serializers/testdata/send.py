"""Sends payments through Confluent's serializers: send.py FORMAT BROKER REGISTRY TOPIC."""

import json
import sys
import tempfile
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

from confluent_kafka import Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.confluent.type import decimal_pb2
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer, decimal_to_protobuf
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, timestamp_pb2
from google.type import money_pb2
from grpc_tools import protoc

NINE = datetime(2024, 5, 2, 9, tzinfo=UTC)
# Apicurio has no route for the subject names that newer registries keep.
BY_TOPIC = {"subject.name.strategy.type": "TOPIC"}


def avro(registry):
    fields = [
        {"name": "name", "type": "string"},
        {"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 30, "scale": 4}},
        {"name": "time", "type": [{"type": "long", "logicalType": "timestamp-micros"}, {"type": "int", "logicalType": "date"}]},
        {"name": "note", "type": ["null", "string", {"type": "array", "items": "long"}], "default": None},
    ]
    gained = {"name": "id", "type": ["null", "string"], "default": None}
    first, second = (
        AvroSerializer(registry, json.dumps({"type": "record", "name": "bank.Payment", "fields": f}), conf=BY_TOPIC)
        for f in (fields, [gained, *fields])
    )
    yield first, {"name": "José", "amount": Decimal("0.1"), "time": NINE, "note": "rent"}
    yield first, {"name": "José", "amount": Decimal("12345678901234567890.0001"), "time": NINE, "note": [1, 2]}
    yield second, {"name": "José", "amount": Decimal("-0.3"), "time": NINE.replace(microsecond=123456), "id": "sent twice"}
    yield second, {"name": "José", "amount": Decimal("-0.3"), "time": NINE.replace(microsecond=123456), "id": "sent twice"}
    yield second, {"name": "Ada", "amount": Decimal("-128"), "time": ("int", date(2024, 5, 3))}


def compile_posting():
    with tempfile.TemporaryDirectory() as folder:
        known, compiled = Path(folder, "known"), Path(folder, "compiled")
        files = descriptor_pb2.FileDescriptorSet()
        for module in (decimal_pb2, money_pb2, timestamp_pb2):
            module.DESCRIPTOR.CopyToProto(files.file.add())
        known.write_bytes(files.SerializeToString())
        here = Path(__file__).parent
        if protoc.main(["protoc", f"-I{here}", f"--descriptor_set_in={known}", f"-o{compiled}", "party.proto", "payment.proto"]):
            sys.exit("protoc failed")
        pool = descriptor_pool.Default()
        for file in descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file:
            pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("bank.Ledger.Posting"))


def protobuf(registry):
    posting = compile_posting()
    serializer = ProtobufSerializer(posting, registry, BY_TOPIC)
    common = {"owner": {"iban": "DE89"}, "booked_at": NINE}
    yield serializer, posting(**common, money={"currency_code": "EUR", "units": 100, "nanos": 100_000_000})
    yield serializer, posting(**common, direction="DEBIT", money={"nanos": 200_000_000}, labels={"channel": "card"})
    yield serializer, posting(**common, direction="DEBIT", exact=decimal_to_protobuf(Decimal("30.05"), 2), fee_minor=25)


def json_schema(registry):
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "Payment", "type": "object", "properties": {"amount": {"type": "number"}}}
    serializer = JSONSerializer(json.dumps(schema), registry, conf=BY_TOPIC)
    yield serializer, {"name": "Ada", "amount": 0.1, "time": NINE.isoformat()}
    yield serializer, {"name": "Ada", "amount": 0.2, "time": NINE.isoformat()}


def main(kind, broker, url, topic):
    producer = Producer({"bootstrap.servers": broker})
    failures = []
    records = {"avro": avro, "protobuf": protobuf, "json": json_schema}[kind]
    for serializer, value in records(SchemaRegistryClient({"url": url})):
        encoded = serializer(value, SerializationContext(topic, MessageField.VALUE))
        producer.produce(topic, encoded, on_delivery=lambda error, _: error and failures.append(error))
    if producer.flush(60) or failures:
        sys.exit(f"not all was sent: {failures}")


main(*sys.argv[1:])
