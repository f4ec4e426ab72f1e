package decode_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"bankbalance/internal/decode"
	"bankbalance/internal/testkit"
)

func answer(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/sign-in")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func eventually(t *testing.T, d *decode.Decoder, raw, want string) {
	t.Helper()
	testkit.Eventually(t, func() error {
		if got := outcome(d.Decode([]byte(raw))); !matches(got, want) {
			return fmt.Errorf("got %s, want %s", got, want)
		}
		return nil
	})
}

func TestARegistryThatFailsIsNamedAndTriedAgain(t *testing.T) {
	for cause, fault := range map[string]http.HandlerFunc{
		"answers HTTP 503":      answer(503, ""),
		"answers HTTP 429":      answer(429, ""),
		"sign-in (HTTP 401)":    answer(401, `{"error_code":40101,"message":"not s3cret"}`),
		"sign-in (HTTP 403)":    answer(403, `{"error_code":40403}`),
		"(HTTP 404): check":     answer(404, `{"error_code":404}`),
		"does (HTTP 404)":       answer(404, "<html>"),
		"does (HTTP 200)":       answer(200, "<html>"),
		"(HTTP 200): check":     answer(200, "{}"),
		"does (HTTP 302)":       answer(302, ""),
		"does not answer: ":     func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"broke off its answer:": func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Length", "9") },
	} {
		fake := testkit.NewRegistry(t)
		d := newDecoder(t, decode.RegistryOptions{URL: strings.Replace(fake.URL, "//", "//user:s3cret@", 1)})
		raw := testkit.Frame(fake.Add(testkit.Schema{Text: `"int"`}), avro(7))
		fake.Fail(fault)
		got := outcome(d.Decode([]byte(raw)))
		if !matches(got, "later: the schema registry "+fake.URL+" …"+cause) || strings.Contains(got, "s3cret") {
			t.Errorf("got %s, want %s", got, cause)
		}
		fake.Fail(nil)
		eventually(t, d, raw, "7")
	}
}

func TestASlowRegistryIsAskedOnceAndBlocksNobodyForLong(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	raw := testkit.Frame(r.add("AVRO", `"int"`), avro(7))
	release := make(chan struct{})
	r.Fail(func(w http.ResponseWriter, request *http.Request) {
		<-release
		r.Answer(w, request)
	})
	expect(t, r.Decoder, raw, "later: the schema registry "+r.URL+" is slow…")
	close(release)
	eventually(t, r.Decoder, raw, "7")
	if r.Requests() != 1 {
		t.Errorf("%d requests", r.Requests())
	}
}

func TestTheNextAddressIsTried(t *testing.T) {
	broken, r := testkit.NewRegistry(t), newRig(t)
	broken.Fail(answer(502, ""))
	d := newDecoder(t, decode.RegistryOptions{URL: broken.URL + ", " + r.URL + "/"})
	expect(t, d, testkit.Frame(r.add("AVRO", `"int"`), avro(7)), "7")
	expect(t, d, testkit.Frame(r.add("AVRO", `"long"`), avro(8)), "8")
	if broken.Requests() != 1 {
		t.Errorf("the broken address got %d requests", broken.Requests())
	}
}

func TestURLsThatAreRefusedAreNotRepeated(t *testing.T) {
	for _, url := range []string{"registry:8081", "ftp://u:s3cret@host", "https://u:s3cret/+@host", "https://u:12/s3cret@host", "http://host?key=s3cret", "http://u:s3cret,x@host"} {
		_, err := decode.NewRegistry(decode.RegistryOptions{URL: url})
		if err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestSchemasThatAreMissingOrUnusable(t *testing.T) {
	r := newRig(t)
	early := testkit.Frame(1, avro(7))
	expect(t, r.Decoder, early, "unknown_schema: schema 1: the registry does not have it")
	r.add("AVRO", `"int"`)
	eventually(t, r.Decoder, early, "7")

	r.Fail(answer(404, `{"error_code":404}`)) // as Confluent's answers for an id that is no int
	expect(t, r.Decoder, testkit.Frame(1<<31, ""), "unknown_schema: …")
	r.Fail(nil)

	refused := func(id int, want string) {
		t.Helper()
		eventually(t, r.Decoder, testkit.Frame(id, ""), want)
	}
	refused(r.add("AVRO", `"X"`, testkit.Reference{Name: "X", Subject: "gone", Version: 3}), `unknown_schema: …version 3 of "gone"`)
	refused(r.add("XML", `<a/>`), `bad_schema: …"XML" is none of`)
	refused(r.add("AVRO", `"int"`+strings.Repeat(" ", 2<<20)), `bad_schema: …more than 2 MiB`)
	var many, large []testkit.Reference
	for i := range 201 {
		many = append(many, r.AddReference(fmt.Sprint("many", i), testkit.Schema{Text: `"int"`}))
	}
	for i := range 5 {
		large = append(large, r.AddReference(fmt.Sprint("large", i), testkit.Schema{Text: `"int"` + strings.Repeat(" ", 1<<20)}))
	}
	refused(r.add("AVRO", `"int"`, many...), `bad_schema: …more than 200 references`)
	refused(r.add("AVRO", `"int"`, large...), `bad_schema: …4 MiB with them`)
	circle := testkit.Reference{Name: "circle", Subject: "circle", Version: 1}
	r.AddReference("circle", testkit.Schema{Text: `"Nowhere"`, References: []testkit.Reference{circle}})
	refused(r.add("AVRO", `"int"`, circle), `bad_schema: …not defined`)
}

func TestUnknownIDsDoNotFloodTheRegistry(t *testing.T) {
	fake := testkit.NewRegistry(t)
	registry, err := decode.NewRegistry(decode.RegistryOptions{URL: fake.URL})
	testkit.Must(t, err)
	start := time.Now()
	var decoders sync.WaitGroup
	for n := range 4 {
		decoders.Go(func() {
			d := decode.NewDecoder(registry)
			for i := range 20_000 {
				id := 1 // most records share one id, and some have their own
				if i%1000 == 0 {
					id = 2 + i + n
				}
				if _, err := d.Decode([]byte(testkit.Frame(id, ""))); err == nil {
					t.Error("an unknown id was decoded")
				}
			}
		})
	}
	decoders.Wait()
	if allowed := min(int(time.Since(start).Seconds()*200)+1, 200); fake.Requests() > allowed {
		t.Errorf("%d requests, where %d are allowed", fake.Requests(), allowed)
	}
}

func TestOnlySoManySchemasAreKept(t *testing.T) {
	r := newRig(t)
	const schemas = 20
	for range schemas {
		r.add("AVRO", `"int"`+strings.Repeat(" ", 1<<20))
	}
	for i := range 2 * schemas {
		eventually(t, r.Decoder, testkit.Frame(1+i%schemas, avro(7)), "7")
	}
	if r.Requests() < schemas+4 {
		t.Errorf("%d requests: more than 16 MiB of schemas were kept", r.Requests())
	}
}

func TestSchemaNamedInAHeader(t *testing.T) {
	r := newRig(t)
	id := r.add("AVRO", `{"type":"array","items":"int"}`)
	check := func(d *decode.Decoder, payload, header, want string) {
		t.Helper()
		if got := outcome(d.DecodeWithHeader([]byte(payload), []byte(header))); !matches(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	check(r.Decoder, avro(1, 7, 0), testkit.GUIDHeader(id), "[7]")
	check(r.Decoder, avro(1, 7, 0), testkit.Frame(id, ""), "[7]")
	check(r.Decoder, testkit.Frame(id, avro(0)), testkit.GUIDHeader(id), "bad_avro: …") // not framing, whatever it looks like
	check(r.Decoder, "", testkit.GUIDHeader(9), "unknown_schema: schema 00000000-0000-0000-0000-000000000009…")
	check(r.Decoder, "", "7", "unknown_schema: …neither an id nor a GUID")
	check(decode.NewDecoder(nil), "{}", testkit.GUIDHeader(id), "needs_mapping: …--schema-registry")

	r.Fail(answer(404, ""))
	check(r.Decoder, "", testkit.GUIDHeader(10), "later: …check the URL")
	r.Fail(func(w http.ResponseWriter, request *http.Request) {
		request.URL.Path = strings.Replace(request.URL.Path, "/schemas/guids", "/no-such-route", 1)
		r.Answer(w, request)
	})
	check(r.Decoder, "", testkit.GUIDHeader(11), "unknown_schema: …knows no GUIDs")
}
