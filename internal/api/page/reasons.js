// What each reason of a dead letter or a declined command means, and what to do about it.

const correct = "Correct it and send it again.";
const orMap = "If the records have it in another field, give the balancer a mapping; balancer run --dry-run proposes one.";
const undecodable = "The value does not fit its schema. Mend the program that sent it.";

const advice = new Map(
  Object.entries({
    bad_json: `The value is not one JSON object. ${correct}`,
    duplicate_field: `A field is given twice. ${correct}`,
    bad_account: `The record names no usable account. ${orMap}`,
    bad_amount: `The amount is missing, or is no exact number. ${orMap}`,
    bad_time: `The time cannot be read. ${correct}`,
    bad_id: `The id is too long, or is neither text nor a number. ${correct}`,
    bad_currency: `The currency cannot be read. ${correct}`,
    bad_command: `The command is unknown, or its fields do not fit it. ${correct}`,
    needs_mapping: "The record could be read in two ways. Start the balancer with the flags that its detail gives, then send it again.",
    other_currency: "The account is in another currency. Send the payment to an account in its own.",
    id_conflict: "Another payment has counted under this id. If this is a second one, send it with an id of its own.",
    too_old:
      "It is dated before --history-retention, where ids are forgotten. Check that it never counted, then send it with a current time.",
    unknown_schema: "The schema registry does not know the record's schema. Check --schema-registry, then send the record again.",
    bad_schema: "The record's schema cannot be used. Its detail says why.",
    bad_avro: undecodable,
    bad_protobuf: undecodable,
    too_large: "The record, or its result, is larger than a topic takes. Make it smaller, or raise max.message.bytes.",
    no_key: "This job needs a key on each record. Send it again with one.",
    bad_timestamp: "The output topic refuses the record's Kafka timestamp. Send it again with a current one.",
    bad_expression: "One of the job's expressions fails on this record. Its detail says where.",
    not_text: "The value is not UTF-8. Give the join a --value.",
    bad_origin: "Another program wrote to the job's repartition topic. Send the record to the input topic instead.",
    insufficient_funds: "It would have taken what is available below the account's floor.",
    unknown_reference: "The account has no hold or payment with the id that it refers to.",
    already_settled: "What it refers to was captured, released or reversed before.",
    exceeds_hold: "It asks for more than was held.",
    not_reversible: "Only a plain transaction, a withdrawal or a capture can be reversed.",
  }),
);

/** @param {string} reason */
export const adviceFor = (reason) => advice.get(reason) ?? "The record's detail says what is wrong.";
