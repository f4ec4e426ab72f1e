package tools

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	t.Run("run's ACLs serve the other jobs", k.testOtherJobs)
	t.Run("topics can be made by hand", k.testTopicsMadeByHand)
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
	wantLines(t, withoutIDs(succeed(t, k.sasl, "balancer dead-letters", "--group", j.group, as("balancer dead-letters")).Stdout()), `{"name":"kakao","amount":"x"}`)
	if table := succeed(t, k.sasl, "balancer status", "--group", j.group, as("balancer status")).Stdout(); strings.Count(table, j.input) != 6 {
		t.Errorf("the status is\n%s", table)
	}
	restored.Stop()
	if logged := running.Stderr() + restored.Stderr(); strings.Contains(logged, "authorized") {
		t.Errorf("the job was denied something: %s", logged)
	}

	succeed(t, k.sasl, "balancer balances", append(j.names(), as("balancer balances"))...)
	file, next := filepath.Join(t.TempDir(), "snapshot"), newJob(t)
	next.input = j.input
	succeed(t, k.sasl, "balancer export", file, "--group", j.group, as("balancer export"))
	succeed(t, k.sasl, "balancer import", append(next.names(), file, k.user(t, next, documentedGrants(t, "balancer import")))...)
	for _, verified := range []job{j, next} {
		succeed(t, k.sasl, "balancer verify", append(verified.names(), k.user(t, verified, documentedGrants(t, "balancer verify")))...)
	}
}

func (k securedKafka) testOtherJobs(t *testing.T) {
	for _, command := range []string{"filter --from IN --where true", "count --from IN --by value", "sum --from IN --by value --of 1", "join --left IN --right IN-2 --type outer"} {
		j := newJob(t)
		k.CreateTopic(j.input, 1)
		k.Send(j.input, testkit.Record("kakao", "1"))
		grants := documentedGrants(t, "balancer run")
		for _, g := range slices.Clone(grants) {
			if g.name == "INPUT" {
				grants = append(grants, grant{g.resource, "INPUT-2", g.operation})
			}
		}
		running := start(t, k.sasl, "balancer "+strings.ReplaceAll(command, "IN", j.input),
			"--to", j.output, "--group", j.group, "--state-dir", t.TempDir(), "--listen", testkit.FreeAddr(t), k.user(t, j, grants))
		running.Eventually(func() error { return k.CaughtUp(j.group, j.input) })
		running.Stop()
	}
}

// Those who may not create topics make just the ones that the error lists, and the job then runs.
func (k securedKafka) testTopicsMadeByHand(t *testing.T) {
	j := newJob(t)
	flag := k.user(t, j, slices.DeleteFunc(documentedGrants(t, "balancer run"), func(g grant) bool { return g.operation == "Create" }))
	refused := j.start(t, k.sasl, flag)
	refused.WantExit(1, "Have these topics made")
	for _, topic := range regexp.MustCompile(`--topic (\S+) --partitions 6((?: --config [\w.]+=[\w-]+)+)`).FindAllStringSubmatch(refused.Stderr(), -1) {
		k.CreateTopic(topic[1], 6, strings.Fields(strings.ReplaceAll(topic[2], "--config", ""))...)
	}
	k.Send(j.input, testkit.Record("kakao", `{"amount":1}`))
	j.start(t, k.sasl, flag).Eventually(func() error { return k.CaughtUp(j.group, j.input) })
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
