package tools

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kmsg"

	"bankbalance/internal/testkit"
)

// A securedKafka is a real broker with an authorizer. Its plain port, which the test kit uses, is a super user's.
type securedKafka struct {
	*testkit.Cluster
	ca, client           identity
	sasl, saslPlain, ssl string // the addresses of SASL_SSL, SASL_PLAINTEXT, and SSL with client certificates
}

func newSecuredKafka(t *testing.T) securedKafka {
	t.Helper()
	testkit.NeedRealKafka(t)
	k := securedKafka{ca: newAuthority(t), sasl: testkit.FreeAddr(t), saslPlain: testkit.FreeAddr(t), ssl: testkit.FreeAddr(t)}
	k.client = k.ca.issue("client")
	controller := testkit.FreeAddr(t)
	k.Cluster = testkit.PrivateKafka(t, 1,
		"config.providers=env", "config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider",
		fmt.Sprintf("listeners=PLAINTEXT://127.0.0.1:${env:KAFKA_PORT},CONTROLLER://%s,SASL_SSL://%s,SASL_PLAINTEXT://%s,SSL://%s", controller, k.sasl, k.saslPlain, k.ssl),
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SASL_PLAINTEXT:SASL_PLAINTEXT,SSL:SSL",
		"controller.quorum.voters=1@"+controller,
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"super.users=User:ANONYMOUS;User:CN=client",
		"sasl.enabled.mechanisms=SCRAM-SHA-512",
		"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config="+scramModule+";",
		"listener.name.sasl_plaintext.scram-sha-512.sasl.jaas.config="+scramModule+";",
		"listener.name.ssl.ssl.client.auth=required",
		"ssl.keystore.type=PKCS12", "ssl.keystore.password=broker", "ssl.keystore.location="+writeFile(t, k.ca.issue("broker", loopback).keyStore("broker")),
		"ssl.truststore.type=PEM", "ssl.truststore.location="+writeFile(t, k.ca.certificatePEM()))
	return k
}

const scramModule = "org.apache.kafka.common.security.scram.ScramLoginModule required"

func (k securedKafka) trust(t *testing.T) string {
	return "\nssl.truststore.type=PEM\nssl.truststore.location=" + writeFile(t, k.ca.certificatePEM())
}

func (k securedKafka) login(t *testing.T, user, password string) string {
	return fmt.Sprintf("security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\nsasl.jaas.config=%s \\\n username=%q password=%q;%s",
		scramModule, user, password, k.trust(t))
}

// A grant is one operation of a row of the table in docs/security.md.
type grant struct{ resource, name, operation string }

func documentedGrants(t *testing.T, command string) (grants []grant) {
	t.Helper()
	page, err := os.ReadFile(testkit.Path("docs/security.md"))
	testkit.Must(t, err)
	for _, row := range regexp.MustCompile("(?m)^\\| `"+command+"` \\| (.+) \\| `(.+)` \\| (.+) \\|$").FindAllStringSubmatch(string(page), -1) {
		for operation := range strings.SplitSeq(row[3], ", ") {
			grants = append(grants, grant{row[1], row[2], operation})
		}
	}
	if len(grants) == 0 {
		t.Fatalf("no ACLs are documented for %s", command)
	}
	return grants
}

// user creates a user with just these grants on the job's resources, and returns the flag that logs in as it.
func (k securedKafka) user(t *testing.T, j job, grants []grant) (flag string) {
	t.Helper()
	user := testkit.Name(t)
	for _, g := range grants {
		name, prefixed := strings.CutSuffix(strings.NewReplacer("INPUT", j.input, "OUTPUT", j.output, "GROUP", j.group).Replace(g.name), "*")
		operation, err := kmsg.ParseACLOperation(g.operation)
		testkit.Must(t, err)
		acl := kadm.NewACLs().Allow("User:" + user).Operations(operation).ResourcePatternType(kadm.ACLPatternLiteral)
		if prefixed {
			acl.ResourcePatternType(kadm.ACLPatternPrefixed)
		}
		map[string]func(...string) *kadm.ACLBuilder{"topic": acl.Topics, "group": acl.Groups, "transactional id": acl.TransactionalIDs}[g.resource](name)
		created, err := k.Admin.CreateACLs(k.Context(), acl)
		testkit.Must(t, err)
		testkit.Must(t, created[0].Err)
	}
	// The broker applies its metadata in order, so once it knows the user it knows the ACLs.
	altered, err := k.Admin.AlterUserSCRAMs(k.Context(), nil, []kadm.UpsertSCRAM{{User: user, Mechanism: kadm.ScramSha512, Iterations: 4096, Password: "s3cret"}})
	testkit.Must(t, errors.Join(err, altered.Error()))
	flag = "--command-config=" + writeFile(t, k.login(t, user, "s3cret"))
	testkit.Eventually(t, func() error {
		if p := start(t, k.sasl, "balancer status --list", flag); p.Wait() != 0 {
			return errors.New(p.Stderr())
		}
		return nil
	})
	return flag
}

func TestSecuredKafka(t *testing.T) {
	t.Parallel()
	k := newSecuredKafka(t)
	t.Run("the documented ACLs are enough", k.testDocumentedACLs)
	t.Run("a missing ACL ends the command", k.testMissingACLs)
	t.Run("a wrong login ends the command", k.testWrongLogins)
}

func (k securedKafka) testDocumentedACLs(t *testing.T) {
	j := newJob(t)
	as := func(command string) string { return k.user(t, j, documentedGrants(t, command)) }
	succeed(t, k.sasl, "producer --count 3 --rate 0 --accounts kakao", "--topic", j.input, as("producer"))
	stray := testkit.To((testkit.Home("kakao", 6)+1)%6, testkit.Record("kakao", `{"amount":1}`))
	k.Send(j.input, stray, testkit.Record("kakao", `{"amount":"x"}`))

	asJob := as("balancer run")
	running := j.start(t, k.sasl, asJob)
	running.Eventually(func() error { // the purge comes last
		starts, err := k.Admin.ListStartOffsets(k.Context(), j.group+"-repartition")
		if start, _ := starts.Lookup(j.group+"-repartition", testkit.Home("kakao", 6)); start.Offset < 1 {
			return errors.Join(err, errors.New("the stray has not been counted and purged"))
		}
		return nil
	})
	running.Stop()
	restored := j.start(t, k.sasl, asJob) // on an empty state folder
	k.Send(j.input, testkit.Record("kakao", `{"amount":1}`))

	updates := lines(succeed(t, k.sasl, "balancer tail --from-beginning --max-messages 5", "--topic", j.output, as("balancer tail")).Stdout())
	if len(updates) != 5 || !strings.HasPrefix(updates[4], `{"count":5,`) {
		t.Errorf("the updates are %q", updates)
	}
	wantLines(t, succeed(t, k.sasl, "balancer dead-letters", "--group", j.group, as("balancer dead-letters")).Stdout(), `{"name":"kakao","amount":"x"}`)
	if table := succeed(t, k.sasl, "balancer status", "--group", j.group, as("balancer status")).Stdout(); strings.Count(table, j.input) != 6 {
		t.Errorf("the status is\n%s", table)
	}
	restored.Stop()
	if logged := running.Stderr() + restored.Stderr(); strings.Contains(logged, "authorized") {
		t.Errorf("the job was denied something: %s", logged)
	}
}

func (k securedKafka) testMissingACLs(t *testing.T) {
	for missing, want := range map[grant]string{
		{"topic", "INPUT", "Read"}:               "an ACL on a topic is missing",
		{"topic", "OUTPUT", "Create"}:            "an ACL on a topic is missing",
		{"topic", "OUTPUT", "Write"}:             "an ACL on a topic is missing",
		{"topic", "GROUP-*", "DescribeConfigs"}:  "an ACL on a topic is missing",
		{"group", "GROUP", "Read"}:               "an ACL on the group is missing",
		{"transactional id", "GROUP-*", "Write"}: "an ACL on the transactional id is missing",
	} {
		j := newJob(t)
		k.CreateTopic(j.input, 1)
		k.Send(j.input, testkit.Record("kakao", `{"amount":1}`))
		grants := slices.DeleteFunc(documentedGrants(t, "balancer run"), func(g grant) bool { return g == missing })
		j.start(t, k.sasl, k.user(t, j, grants)).WantExit(1, want)
	}
	j := newJob(t)
	k.CreateTopic(j.input, 1)
	onlooker := k.user(t, j, []grant{{"topic", "INPUT", "Describe"}})
	for _, command := range []string{"producer", "balancer tail --from-beginning"} {
		start(t, k.sasl, command, "--topic", j.input, onlooker).WantExit(1, "an ACL on a topic is missing", j.input)
	}
	start(t, k.sasl, "balancer status", onlooker).WantExit(1, "an ACL on the group is missing")
}

func (k securedKafka) testWrongLogins(t *testing.T) {
	login := k.login(t, "nobody", "s3cret")
	inPlainText := login + "\nsecurity.protocol=SASL_PLAINTEXT"
	tryAll(t, k.sasl,
		attempt{"a wrong password", login, "refused the user name or password"},
		attempt{"another mechanism", login + "\nsasl.mechanism=PLAIN", "does not offer the sasl.mechanism"},
		attempt{"no TLS", inPlainText, "speaks TLS on this port"},
		attempt{"no login", "security.protocol=SSL" + k.trust(t), "wants a SASL login"})
	tryAll(t, k.saslPlain,
		attempt{"no settings", "", "wants a SASL login"},
		attempt{"TLS on a plain port", login, "does not speak TLS"})
	tryAll(t, k.Addr, attempt{"a login where none is wanted", inPlainText, "takes no SASL login"})
	tryAll(t, k.ssl,
		attempt{"a client certificate", "security.protocol=SSL\nssl.keystore.password=s3cret\nssl.keystore.location=" + writeFile(t, k.client.keyStore("s3cret")) + k.trust(t), ""},
		attempt{"no client certificate", "security.protocol=SSL" + k.trust(t), "check the client certificate"})
	newJob(t).start(t, k.sasl, "--command-config", writeFile(t, login)).WantExit(1, "refused the user name or password")
}
