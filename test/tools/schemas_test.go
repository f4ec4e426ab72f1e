package tools

import (
	"context"
	"encoding/pem"
	"fmt"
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

func TestAJobWaitsForARegistryThatFails(t *testing.T) {
	t.Parallel()
	b, registry, j := testkit.NewBroker(t), testkit.NewRegistry(t), newJob(t)
	b.CreateTopic(j.input, 2)
	// Each payment has a schema of its own, so each needs the registry. Half are strays.
	sent := 0
	pay := func() {
		sent++
		b.Send(j.input, testkit.To(int32(sent%2), testkit.Record("A", testkit.Frame(registry.Add(paymentSchema), tenEuros))))
	}
	registry.Fail(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	pay()
	balancer := j.start(t, b.Addr, "--schema-registry", strings.Replace(registry.URL, "//", "//ada:s3cret@", 1))
	recoverFrom := func(cause string) {
		balancer.AwaitOutput("the schema registry " + registry.URL + " " + cause)
		registry.Fail(nil)
		b.Await(j.output, sent)
	}
	recoverFrom("does not answer")

	registry.Fail(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) })
	pay()
	recoverFrom("refuses the sign-in")

	slow, answer := context.WithCancel(t.Context())
	registry.Fail(func(w http.ResponseWriter, r *http.Request) {
		<-slow.Done()
		registry.Answer(w, r)
	})
	pay()
	balancer.AwaitOutput("is slow")
	answer()
	recoverFrom("is slow")

	b.Send(j.input, testkit.Record("A", testkit.Frame(99, tenEuros)))
	if letters := b.Await(j.group+"-dead-letters", 1); len(letters) != 1 || testkit.Header(letters[0], "reason") != "unknown_schema" {
		t.Errorf("%d dead letters, the first for %s", len(letters), testkit.Header(letters[0], "detail"))
	}
	if got := b.Table(j.output)["A"]; got != `{"count":3,"balance":30,"time":"2024-05-02T00:00:00Z"}` {
		t.Errorf("the balance is %s", got)
	}
	if strings.Contains(fmt.Sprint(balancer.Stderr(), b.Table(j.group+"-state")), "s3cret") {
		t.Error("the password was logged or stored")
	}
	// Once the schema is there, the record could count. The job was still right to refuse it.
	for registry.Add(paymentSchema) < 99 {
		continue
	}
	succeed(t, b.Addr, "balancer verify", "--input-topic", j.input, "--output-topic", j.output, "--group", j.group)
}

func TestAMappedJobsDeadLettersCanBeCorrectedAndSentAgain(t *testing.T) {
	t.Parallel()
	b, registry, j := testkit.NewBroker(t), testkit.NewRegistry(t), newJob(t)
	id := registry.Add(testkit.Schema{Text: `{"type":"record","name":"Row","fields":[{"name":"name","type":"string"},{"name":"sum","type":"string"}]}`})
	inHeader := testkit.Record("row 2", testkit.Avro("B", "2,50"))
	inHeader.Headers = []kgo.RecordHeader{{Key: "__value_schema_id", Value: []byte(testkit.GUIDHeader(id))}}
	b.CreateTopic(j.input, 1)
	b.Send(j.input, testkit.Record("row 1", testkit.Frame(id, testkit.Avro("A", "1,50"))), inHeader)
	j.start(t, b.Addr, "--schema-registry", registry.URL, "--map", "name=json.name", "--map", "amount=json.sum")
	b.Await(j.group+"-dead-letters", 2)

	refused := succeed(t, b.Addr, "balancer dead-letters", "--group", j.group).Stdout()
	wantLines(t, withoutIDs(refused), `{"name":"A","sum":"1,50"}`, `{"name":"B","sum":"2,50"}`)
	whole := succeed(t, b.Addr, "balancer dead-letters --json", "--group", j.group).Stdout()
	if !strings.Contains(whole, `"key":"row 2","value":"\u0002B\b2,50","json":{"name":"B","sum":"2,50"}}`) {
		t.Errorf("the whole dead letters are %s", whole)
	}
	send := testkit.Command(t, "producer", "send", "--raw", "--bootstrap-server", b.Addr, "--topic", j.input)
	send.Stdin = strings.NewReader(strings.ReplaceAll(refused, ",50", ".50"))
	testkit.StartCommand(t, send).WantExit(0)
	b.Await(j.output, 2)
	if got := b.Table(j.output); !strings.Contains(got["A"], `"balance":1.5,`) || !strings.Contains(got["B"], `"balance":2.5,`) {
		t.Errorf("the balances are %s", got)
	}
}
