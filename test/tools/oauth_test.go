package tools

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"bankbalance/internal/testkit"
)

// A tokenServer signs JSON Web Tokens that last seconds, for the audience that the scope names.
type tokenServer struct {
	url    string
	issued atomic.Int32
}

func newTokenServer(t *testing.T) *tokenServer {
	t.Helper()
	const lifeSeconds = 6
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	testkit.Must(t, err)
	s, routes, encode := &tokenServer{}, http.NewServeMux(), base64.RawURLEncoding.EncodeToString
	routes.HandleFunc("/keys", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys":[{"kty":"RSA","alg":"RS256","kid":"1","e":"AQAB","n":%q}]}`, encode(key.N.Bytes()))
	})
	routes.HandleFunc("POST /token", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if _, secret, _ := r.BasicAuth(); secret != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprint(w, `{"error":"invalid_client"}`)
			return
		}
		now := time.Now().Unix()
		claims := fmt.Appendf(nil, `{"iss":"test","sub":"balancer","aud":%q,"iat":%d,"exp":%d,"jti":"%d"}`, r.FormValue("scope"), now, now+lifeSeconds, s.issued.Add(1))
		signed := encode([]byte(`{"alg":"RS256","kid":"1"}`)) + "." + encode(claims)
		digest := sha256.Sum256([]byte(signed))
		signature, err := rsa.SignPKCS1v15(nil, key, crypto.SHA256, digest[:])
		if err != nil {
			t.Error(err)
		}
		fmt.Fprintf(w, `{"access_token":"%s.%s","expires_in":%d}`, signed, encode(signature), lifeSeconds)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

// The broker checks tokens with Kafka's own validator, and hangs up on a connection whose token has expired.
func TestOAuthTokensRenewUnderLoad(t *testing.T) {
	testkit.NeedRealKafka(t)
	tokens, addr, controller := newTokenServer(t), testkit.FreeAddr(t), testkit.FreeAddr(t)
	t.Setenv("JAVA_TOOL_OPTIONS", "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+tokens.url+"/keys")
	const listener, oauth = "listener.name.sasl_plaintext.oauthbearer.", "org.apache.kafka.common.security.oauthbearer."
	k := testkit.PrivateKafka(t, 1,
		"config.providers=env", "config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider",
		fmt.Sprintf("listeners=PLAINTEXT://127.0.0.1:${env:KAFKA_PORT},CONTROLLER://%s,SASL_PLAINTEXT://%s", controller, addr),
		"listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
		"controller.quorum.voters=1@"+controller,
		"sasl.enabled.mechanisms=OAUTHBEARER", "connections.max.reauth.ms=3600000",
		"sasl.oauthbearer.jwks.endpoint.url="+tokens.url+"/keys", "sasl.oauthbearer.expected.audience=kafka", "sasl.oauthbearer.expected.issuer=test",
		listener+"sasl.jaas.config="+oauth+"OAuthBearerLoginModule required;",
		listener+"sasl.server.callback.handler.class="+oauth+"OAuthBearerValidatorCallbackHandler")

	login := "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=" + tokens.url + "/token\n" +
		"sasl.oauthbearer.client.id=balancer\nsasl.oauthbearer.client.secret=s3cret\nsasl.oauthbearer.scope=kafka\nsasl.oauthbearer.extensions=logicalCluster=lkc-1\n"
	tryAll(t, addr,
		attempt{"the right secret", login, ""},
		attempt{"a wrong secret", login + "sasl.oauthbearer.client.secret=s3cret2", `the token server answers 401 "invalid_client"`},
		attempt{"a token for another audience", login + "sasl.oauthbearer.scope=other", "or the token"})

	j, flag, listen := newJob(t), "--command-config="+writeFile(t, login), testkit.FreeAddr(t)
	k.CreateTopic(j.input, 2)
	names := append(j.names(), flag)
	running := start(t, addr, "balancer run", append(names, "--state-dir", t.TempDir(), "--listen", listen)...)
	producer := start(t, addr, "producer --rate 200", "--topic", j.input, flag)
	k.Await(j.input, 1)
	recoveries := func() (n float64) {
		running.Eventually(func() (err error) {
			if err = k.CaughtUp(j.group, j.input); err == nil || producer.Running() {
				n, err = testkit.Metric(listen, "balancer_recoveries_total")
			}
			return err
		})
		return n
	}
	before, first := recoveries(), tokens.issued.Load()
	running.Eventually(func() error {
		if n := tokens.issued.Load() - first; n < 12 {
			return fmt.Errorf("only %d tokens so far", n)
		}
		return nil
	})
	producer.Stop()
	if after := recoveries(); after != before || strings.Contains(running.Stderr(), "eyJ") {
		t.Errorf("%v new terms, or a token in the log: %s", after-before, running.Stderr())
	}
	succeed(t, addr, "balancer verify", names...)
}
