package kafka

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"bankbalance/internal/testkit"
)

func configFrom(t *testing.T, text string, brokers ...string) (Config, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "client.properties")
	testkit.Must(t, os.WriteFile(path, []byte(text), 0o600))
	return NewConfig(brokers, path)
}

const (
	saslHead    = "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\n"
	scramModule = "sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required"
	javaLogin   = saslHead + scramModule + " \\\n  username=\"alice\" \\\n  password=\"s3cret\";\n"
)

func TestLoginInBothDialects(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(javaLogin)
	testkit.Must(t, err)
	for name, c := range map[string]struct{ text, password string }{
		"Java":               {javaLogin, "s3cret"},
		"CR LF":              {strings.ReplaceAll(javaLogin, "\n", "\r\n"), "s3cret"},
		"byte order mark":    {"\uFEFF" + javaLogin, "s3cret"},
		"UTF-16":             {utf16, "s3cret"},
		"single quotes":      {saslHead + scramModule + ` password='a "b"; c' username = 'alice' ;`, `a "b"; c`},
		"no quotes":          {saslHead + scramModule + ` username=alice password=s3cret;`, "s3cret"},
		"escapes":            {saslHead + scramModule + ` username="alice" password="a\\"b\\\\c\u00e9";`, `a"b\cé`},
		"librdkafka":         {"security.protocol=sasl_ssl\nsasl.mechanisms=scram-sha-512\nsasl.username=alice\nsasl.password=s3cret", "s3cret"},
		"nothing expanded":   {saslHead + "sasl.username = alice \nsasl.password = a\\n${HOME}#=é\\\nacks=all", `a\n${HOME}#=é\`},
		"other settings":     {"# made for Java\nlinger.ms: 5\nschema.registry.ssl.truststore.location=/x\n\n" + javaLogin, "s3cret"},
		"both, in agreement": {javaLogin + "sasl.username=alice\nsasl.password=s3cret", "s3cret"},
	} {
		t.Run(name, func(t *testing.T) {
			config, err := configFrom(t, c.text)
			testkit.Must(t, err)
			got := config.sarama()
			testkit.Must(t, got.Validate())
			if sasl := got.Net.SASL; config.tls == nil || !sasl.Enable || sasl.Mechanism != "SCRAM-SHA-512" || sasl.User != "alice" || sasl.Password != c.password {
				t.Errorf("TLS %v, SASL %+v", config.tls != nil, sasl)
			}
			if printed := fmt.Sprintf("%+v", config); strings.Contains(printed, c.password) {
				t.Errorf("a printed Config shows the password: %s", printed)
			}
		})
	}
}

func TestRefusedSettingsAreNamedAndSecretsAreNot(t *testing.T) {
	const ssl = "security.protocol=SSL\n"
	for text, want := range map[string]string{
		javaLogin + "sasl.kerberos.service.name=kafka":                           "sasl.kerberos.service.name",
		javaLogin + "ssl.cipher.suites=s3cret":                                   "ssl.cipher.suites",
		javaLogin + "ssl.crl.location=/x":                                        "ssl.crl.location",
		javaLogin + "config.providers=file":                                      "config.providers",
		"consumer.security.protocol=SSL":                                         "consumer.security.protocol",
		"SECURITY_PROTOCOL=SSL":                                                  "security_protocol",
		"security.protocol=TLS":                                                  "security.protocol must be",
		"sasl.password=s3cret":                                                   "security.protocol is not",
		"security.protocol=SASL_SSL":                                             "sasl.mechanism",
		javaLogin + "sasl.mechanism=GSSAPI":                                      "GSSAPI",
		saslHead + "sasl.password=s3cret":                                        "user name",
		saslHead + "sasl.username=alice\nsasl.password=s3cret\xe9":               "sasl.password is not UTF-8",
		javaLogin + "sasl.password=other":                                        "disagrees",
		saslHead + scramModule + ` username="a" password="x" s3cret="y";`:        "sasl.jaas.config",
		saslHead + scramModule + ` username="a" password="s3cret`:                "sasl.jaas.config",
		saslHead + scramModule + ` username=a password=s3cret tokenauth=true;`:   "tokenauth",
		saslHead + "sasl.jaas.config=com.sun.security.Krb5LoginModule required;": "Krb5LoginModule",
		ssl + "enable.ssl.certificate.verification=false":                        "enable.ssl.certificate.verification",
		ssl + "ssl.enabled.protocols=TLSv1,TLSv1.1":                              "ssl.enabled.protocols",
		ssl + "ssl.protocol=SSLv3":                                               "ssl.protocol",
		ssl + "ssl.endpoint.identification.algorithm=ldaps":                      "ssl.endpoint.identification.algorithm",
		ssl + "ssl.keystore.type=PKCS11":                                         "ssl.keystore.type",
		ssl + "ssl.ca.location=missing.pem":                                      "ssl.ca.location missing.pem: no such file",
		ssl + "ssl.key.pem=s3cret":                                               "ssl.key.pem is not PEM",
		ssl + "ssl.ca.pem=-----BEGIN CERTIFICATE----- s3cret":                    "ssl.ca.pem holds no certificate",
		"bootstrap.servers=kafka":                                                "bootstrap.servers",
		"s\x00e\x00":                                                             "not a text file",
		strings.Repeat("#", maxSettingsFileBytes+1):                              "larger than 4 MiB",
	} {
		if _, err := configFrom(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%.200q: got %v, want an error with %q", text, err, want)
		}
	}
}

func TestBrokersComeFromTheFlagThenTheFile(t *testing.T) {
	for _, c := range []struct {
		text       string
		flag, want []string
	}{
		{"", nil, []string{"localhost:9092"}},
		{"bootstrap.servers=SSL://a:1, [::1]:2", nil, []string{"a:1", "[::1]:2"}},
		{"bootstrap.servers=a:1", []string{"b:2"}, []string{"b:2"}},
	} {
		if config, err := configFrom(t, c.text, c.flag...); err != nil || !slices.Equal(config.Brokers, c.want) {
			t.Errorf("%q and %v: got %v, %v", c.text, c.flag, config.Brokers, err)
		}
	}
	for _, bad := range []string{"kafka", ":9092", "kafka:0", "kafka:70000", "kafka:port"} {
		if _, err := NewConfig([]string{bad}, ""); err == nil {
			t.Errorf("%q was taken for an address", bad)
		}
	}
}

func FuzzJAASReturnsWhatWasQuoted(f *testing.F) {
	f.Add("alice", `a"b\c; password='x'`)
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace
	f.Fuzz(func(t *testing.T, user, password string) {
		got, err := parseJAAS(`a.PlainLoginModule required username="` + quote(user) + `" password="` + quote(password) + `";`)
		if err != nil || got.options["username"] != user || got.options["password"] != password {
			t.Errorf("got %q, %v", got.options, err)
		}
	})
}
