package tools

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

var loopback = net.IPv4(127, 0, 0, 1)

// An attempt is a client.properties file, and what the error must say: nothing, if it gets in.
type attempt struct{ name, properties, refusal string }

func tryAll(t *testing.T, addr string, attempts ...attempt) {
	t.Helper()
	for _, a := range attempts {
		t.Run(a.name, func(t *testing.T) {
			p := start(t, addr, "producer --count 1", "--command-config", writeFile(t, a.properties), "--log-level", "debug")
			if a.refusal == "" {
				p.WantExit(0, "1 records acknowledged")
			} else {
				p.WantExit(1, a.refusal)
			}
			if strings.Contains(p.Stderr(), "s3cret") || strings.Contains(p.Stderr(), "PRIVATE KEY") {
				t.Error("a secret was printed")
			}
		})
	}
}

func securedFake(t *testing.T, options ...kfake.Opt) (addr string) {
	t.Helper()
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	testkit.Must(t, err)
	t.Cleanup(cluster.Close)
	return cluster.ListenAddrs()[0]
}

func TestTrustAndClientCertificates(t *testing.T) {
	t.Parallel()
	ca, stranger := newAuthority(t), newAuthority(t)
	client := ca.issue("client")
	continued := strings.NewReplacer("\n", " \\\n  ").Replace
	const ssl = "security.protocol=SSL"
	trust := ssl + "\nssl.ca.location=" + writeFile(t, ca.certificatePEM())
	certificate := "\nssl.certificate.location=" + writeFile(t, client.certificatePEM())
	own := certificate + "\nssl.key.location=" + writeFile(t, client.keyPEM(""))
	encrypted := certificate + "\nssl.key.location=" + writeFile(t, client.keyPEM("s3cret"))
	trustStore := ssl + "\nssl.truststore.location=" + writeFile(t, ca.trustStore("s3cret"))
	keyStore := "\nssl.keystore.location=" + writeFile(t, client.keyStore("s3cret"))
	authorityFirst := writeFile(t, client.keyStore("s3cret", stranger, ca))

	tryAll(t, securedFake(t, kfake.TLS(ca.issue("broker", loopback).serverConfig(ca))),
		attempt{"librdkafka", trust + own, ""},
		attempt{"a folder of authorities", ssl + "\nssl.ca.location=" + filepath.Dir(writeFile(t, ca.certificatePEM())) + own, ""},
		attempt{"an encrypted key", trust + encrypted + "\nssl.key.password=s3cret", ""},
		attempt{"PKCS12", trustStore + "\nssl.truststore.password=s3cret" + keyStore + "\nssl.keystore.password=s3cret", ""},
		attempt{"a PEM key store", trust + "\nssl.keystore.type=PEM\nssl.keystore.location=" + writeFile(t, client.keyPEM("")+client.certificatePEM()), ""},
		attempt{"PEM in the file itself", ssl + "\nssl.truststore.certificates=" + continued(stranger.certificatePEM()+ca.certificatePEM()) +
			"\nssl.keystore.certificate.chain=" + continued(client.certificatePEM()) + "\nssl.keystore.key=" + continued(client.keyPEM("")), ""},
		attempt{"a key store that starts with its authority", trust + "\nssl.keystore.password=s3cret\nssl.keystore.location=" + authorityFirst, ""},
		attempt{"one file as both stores", ssl + bothStores(authorityFirst), ""},
		attempt{"TLS 1.2", trust + own + "\nssl.enabled.protocols=TLSv1.2", ""},

		attempt{"the system's authorities", ssl + own, "certificate was not accepted"},
		attempt{"another authority", ssl + "\nssl.ca.location=" + writeFile(t, stranger.certificatePEM()) + own, "certificate was not accepted"},
		attempt{"no client certificate", trust, "check the client certificate"},
		attempt{"no key", trust + certificate, "has no private key"},
		attempt{"another's key", trust + certificate + "\nssl.key.location=" + writeFile(t, stranger.keyPEM("")), "does not match"},
		attempt{"no key password", trust + encrypted, "ssl.key.password is not set"},
		attempt{"a wrong key password", trust + encrypted + "\nssl.key.password=s3cret2", "ssl.key.password does not open"},
		attempt{"a wrong key store password", trust + keyStore + "\nssl.keystore.password=s3cret2", "ssl.keystore.password does not open"},
		attempt{"no trust store password", trustStore + own, "ssl.truststore.password does not open"},
		attempt{"JKS", ssl + "\nssl.truststore.location=" + writeFile(t, "\xfe\xed\xfe\xed\x00\x00\x00\x02"), "keytool -importkeystore"},
		attempt{"an empty trust store", ssl + "\nssl.truststore.location=" + writeFile(t, ""), "neither PEM nor"},
	)
}

func bothStores(path string) string {
	return fmt.Sprintf("\nssl.truststore.location=%s\nssl.truststore.password=s3cret\nssl.keystore.location=%[1]s\nssl.keystore.password=s3cret", path)
}

func TestAKeyStoreThatKeytoolHasConverted(t *testing.T) {
	t.Parallel()
	testkit.NeedRealKafka(t) // for its Java
	ca := newAuthority(t)
	old, converted := filepath.Join(t.TempDir(), "old.jks"), filepath.Join(t.TempDir(), "new.p12")
	const passwords = " -srcstorepass s3cret -deststorepass s3cret"
	for _, args := range []string{
		"-importcert -alias a-root -storetype JKS -storepass s3cret -keystore " + old + " -file " + writeFile(t, ca.certificatePEM()),
		"-importkeystore -srcalias 1 -destalias client -destkeystore " + old + " -srckeystore " + writeFile(t, ca.issue("client").keyStore("s3cret")) + passwords,
		"-importkeystore -srckeystore " + old + " -destkeystore " + converted + " -deststoretype PKCS12" + passwords,
	} {
		testkit.StartCommand(t, exec.Command("keytool", strings.Fields(args+" -noprompt")...)).WantExit(0)
	}
	tryAll(t, securedFake(t, kfake.TLS(ca.issue("broker", loopback).serverConfig(ca))),
		attempt{"as both stores", "security.protocol=SSL" + bothStores(converted), ""})
}

func TestARenewedClientCertificateIsUsedWithoutARestart(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	var lastSeen atomic.Value
	server := ca.issue("broker", loopback).serverConfig(ca)
	server.VerifyConnection = func(state tls.ConnectionState) error {
		lastSeen.Store(state.PeerCertificates[0].Subject.CommonName)
		return nil
	}
	cluster, err := kfake.NewCluster(kfake.TLS(server), kfake.NumBrokers(1))
	testkit.Must(t, err)
	defer cluster.Close()
	store := writeFile(t, ca.issue("old").keyStore("s3cret", ca))
	p := start(t, cluster.ListenAddrs()[0], "producer", "--command-config", writeFile(t, "security.protocol=SSL"+bothStores(store)))
	awaitName := func(want string) {
		p.Eventually(func() error {
			if got := lastSeen.Load(); got != want {
				return fmt.Errorf("the broker last saw the certificate %v", got)
			}
			return nil
		})
	}
	awaitName("old")
	testkit.Must(t, os.Rename(writeFile(t, ca.issue("renewed").keyStore("s3cret", ca)), store))
	cluster.ControlKey(int16(kmsg.Produce), func(kmsg.Request) (kmsg.Response, error, bool) { return nil, io.EOF, true })
	awaitName("renewed")
	p.Stop()
}

func TestARenewedHTTPCertificateIsServedWithoutARestart(t *testing.T) {
	t.Parallel()
	ca, listen := newAuthority(t), testkit.FreeAddr(t)
	pairOf := func(i identity) string { return writeFile(t, i.certificatePEM()+i.keyPEM("")) }
	pair, roots := pairOf(ca.issue("old")), x509.NewCertPool()
	roots.AddCert(ca.certificate)
	p := start(t, testkit.FreeAddr(t), "balancer run", "--state-dir", t.TempDir(), "--listen", listen, "--tls-cert", pair, "--tls-key", pair)
	serves := func(name string) error {
		conn, err := tls.Dial("tcp", listen, &tls.Config{RootCAs: roots, ServerName: name})
		if err != nil {
			return err
		}
		return conn.Close()
	}
	p.Eventually(func() error { return serves("old") })
	testkit.Must(t, os.WriteFile(pair, []byte("half written"), 0o600))
	testkit.Must(t, serves("old"))
	testkit.Must(t, os.Rename(pairOf(ca.issue("renewed")), pair))
	testkit.Must(t, serves("renewed"))
	p.Stop()
}

func TestTheHostNameCheckCanBeDroppedButNotTheChain(t *testing.T) {
	t.Parallel()
	ca := newAuthority(t)
	const anyHost = "\nssl.endpoint.identification.algorithm="
	trust := "security.protocol=SSL\nssl.ca.location=" + writeFile(t, ca.certificatePEM())
	tryAll(t, securedFake(t, kfake.TLS(ca.issue("elsewhere").serverConfig())),
		attempt{"by default", trust, "certificate was not accepted"},
		attempt{"Java", trust + anyHost, ""},
		attempt{"librdkafka", trust + anyHost + "none", ""},
		attempt{"an unknown authority", "security.protocol=SSL" + anyHost, "certificate was not accepted"},
	)
}

func TestSASLMechanisms(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		login := "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=" + mechanism + "\nsasl.username=alice\nsasl.password="
		tryAll(t, securedFake(t, kfake.EnableSASL(), kfake.Superuser(mechanism, "alice", "s3cret")), attempt{mechanism, login + "s3cret", ""})
	}
}

func TestSettingsCannotWeakenTheGuarantee(t *testing.T) {
	t.Parallel()
	b := testkit.NewBroker(t)
	topic := b.Topic(1)
	b.Begin(topic, values("aborted")...).Abort()
	b.Send(topic, values("committed")...)
	b.Await(topic, 1)
	p := succeed(t, b.Addr, "balancer tail --from-beginning -e", "--topic", topic, "--command-config", writeFile(t, "isolation.level=read_uncommitted"))
	wantLines(t, p.Stdout(), "committed")
	p.WantExit(0, "ignored", "isolation.level")
}
