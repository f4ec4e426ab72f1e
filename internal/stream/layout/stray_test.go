package layout

import (
	"reflect"
	"testing"

	"bankbalance/internal/kafka"
	"bankbalance/internal/stream/jobapi"
)

func TestAStrayArrivesAsItLeft(t *testing.T) {
	t.Parallel()
	own := []kafka.Header{{Key: []byte("origin"), Value: []byte("its own")}}
	record := jobapi.Record{Value: []byte("v"), Headers: own, Timestamp: -1, Input: 1, Partition: 2, Offset: 1 << 40}
	sent := Stray{Record: record, Key: []byte{}, Message: []byte("m")} // an empty key is a key
	travelling := kafka.Record{Value: record.Value, Headers: sent.AppendHeaders(nil, new([]byte))}
	if got, ok := ReadStray(&travelling); !ok || !reflect.DeepEqual(got, sent) {
		t.Errorf("got %+v, want %+v", got, sent)
	}

	travelling.Headers[1].Value = []byte{9, 'k'}
	if _, ok := ReadStray(&travelling); ok {
		t.Error("a key that is cut short passes")
	}
	travelling.Headers = travelling.Headers[:1]
	if got, ok := ReadStray(&travelling); !ok || got.Key != nil || got.Record.Offset != record.Offset {
		t.Errorf("a stray of format 1 is read as %+v", got)
	}
}
