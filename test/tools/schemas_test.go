package tools

import (
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

var paymentSchema = testkit.Schema{Type: "AVRO", Text: `{"type":"record","name":"Payment","fields":[
	{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
	{"name":"time","type":{"type":"int","logicalType":"date"}}]}`}

// tenEuros fits paymentSchema.
var tenEuros = testkit.Avro("\x03\xe8", 19845)

func TestTailPrintsWhatHasASchemaAsJSON(t *testing.T) {
	t.Parallel()
	b, registry := testkit.NewBroker(t), testkit.NewRegistry(t)
	topic, payment, name := b.Topic(1), registry.Add(paymentSchema), registry.Add(testkit.Schema{Text: `"string"`})
	const envelope = `{"schema":{"type":"int32","name":"io.debezium.time.Date"},"payload":19845}`
	inHeader := testkit.Record("B", tenEuros)
	inHeader.Headers = []kgo.RecordHeader{{Key: "__value_schema_id", Value: []byte(testkit.GUIDHeader(payment))}}
	b.Send(topic, testkit.Record(testkit.Frame(name, testkit.Avro("A")), testkit.Frame(payment, tenEuros)), inHeader,
		testkit.Record("C", envelope), testkit.Record("D", `{ "payload": 1 }`), testkit.Record("E", testkit.Frame(99, "x")))

	registry.Fail(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	decoded := start(t, b.Addr, "balancer tail --from-beginning -e --print-key --key-separator =", "--topic", topic, "--schema-registry", registry.URL)
	decoded.AwaitOutput(registry.URL + " answers HTTP 503")
	registry.Fail(nil)
	decoded.WantExit(0, "unknown_schema")
	wantLines(t, decoded.Stdout(), `"A"={"amount":10.00,"time":"2024-05-02"}`, `B={"amount":10.00,"time":"2024-05-02"}`,
		`C="2024-05-02"`, `D={ "payload": 1 }`, "E="+testkit.Frame(99, "x"))

	raw := succeed(t, b.Addr, "balancer tail --from-beginning -e --raw", "--topic", topic, "--schema-registry", registry.URL)
	wantLines(t, raw.Stdout(), testkit.Frame(payment, tenEuros), tenEuros, envelope, `{ "payload": 1 }`, testkit.Frame(99, "x"))
}

func TestTheRegistrysSignInAndTLSComeFromTheFile(t *testing.T) {
	t.Parallel()
	b, registry := testkit.NewBroker(t), testkit.NewRegistry(t)
	topic := b.Topic(1)
	b.Send(topic, testkit.Record("", testkit.Frame(registry.Add(paymentSchema), tenEuros)))
	secured := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		hasToken := r.Header.Get("Authorization") == "Bearer s3cret" && r.Header.Get("Target-Sr-Cluster") == "lsrc-1"
		if hasToken || (user == "ada" && password == "s3cret:/+") {
			registry.Answer(w, r)
		} else {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer secured.Close()
	authority := writeFile(t, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secured.Certificate().Raw}))
	url, trust := "schema.registry.url="+secured.URL+"\n", "schema.registry.ssl.ca.location="+authority+"\n"
	const decoded = `{"amount":10.00,`
	for _, c := range []struct{ file, flag, want string }{
		{url + "basic.auth.credentials.source=USER_INFO\nbasic.auth.user.info=ada:s3cret:/+\nschema.registry.ssl.truststore.location=" + authority, "", decoded},
		{trust + "schema.registry.url=http://overruled.invalid\nschema.registry.basic.auth.user.info=ada:s3cret:/+", secured.URL, decoded},
		{trust, strings.Replace(secured.URL, "//", "//ada:s3cret%3A%2F+@", 1), decoded},
		{url + trust + "bearer.auth.token=s3cret\nbearer.auth.logical.cluster=lsrc-1", "", decoded},
		{url + trust + "basic.auth.user.info=ada:s3cret", "", "refuses the sign-in"},
		{url + "basic.auth.user.info=ada:s3cret:/+", "", "certificate signed by unknown authority"},
		{url + "basic.auth.user.info=s3cret", "", "must read USER:PASSWORD"},
		{url + "bearer.auth.credentials.source=OAUTHBEARER", "", "must be STATIC_TOKEN"},
		{url + "schema.registry.ssl.cipher.suites=x", "", "is not supported"},
	} {
		tail := start(t, b.Addr, "balancer tail --from-beginning -e", "--topic", topic, "--command-config", writeFile(t, c.file), "--schema-registry", c.flag)
		tail.AwaitOutput(c.want)
		tail.Kill()
		if strings.Contains(tail.Stderr(), "s3cret") {
			t.Errorf("the secret is in %s", tail.Stderr())
		}
	}
}
