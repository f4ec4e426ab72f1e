package kafka

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-msk-iam-sasl-signer-go/signer"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"bankbalance/internal/testkit"
)

const (
	oauthHead = "security.protocol=SASL_SSL\nsasl.mechanism=OAUTHBEARER\n"
	oauthJAAS = "sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required"
	iamHead   = "security.protocol=SASL_SSL\nsasl.mechanism=AWS_MSK_IAM\n"
	iamJAAS   = "sasl.jaas.config=software.amazon.msk.auth.iam.IAMLoginModule required"
)

func TestOAuthInBothDialects(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		id, secret, _ := r.BasicAuth()
		secret, _ = url.QueryUnescape(secret)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"expires_in":60,"access_token":%q}`, strings.Join([]string{r.FormValue("grant_type"), id, secret, r.FormValue("scope")}, "|"))
	}))
	defer server.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	testkit.Must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	head := oauthHead + "sasl.oauthbearer.token.endpoint.url=" + server.URL + "\n"
	options := " extension_logicalCluster='lkc-1' extension_identityPoolId='pool-2' ssl.truststore.location='" + authority + "';\n"
	for name, text := range map[string]string{
		"Java": oauthJAAS + ` clientId='alice' clientSecret='s3+\\\\t' scope='a b'` + options + "sasl.login.connect.timeout.ms=15000\n" +
			"sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerLoginCallbackHandler",
		"Java since 4.1": oauthJAAS + options + "sasl.oauthbearer.scope=a b\n" +
			"sasl.oauthbearer.client.credentials.client.id=alice\nsasl.oauthbearer.client.credentials.client.secret=s3+\\\\t\n" +
			"sasl.oauthbearer.jwt.retriever.class=org.apache.kafka.common.security.oauthbearer.ClientCredentialsJwtRetriever",
		"librdkafka": "sasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=alice\nsasl.oauthbearer.client.secret=s3+\\t\nsasl.oauthbearer.scope=a b\n" +
			"sasl.oauthbearer.extensions=logicalCluster=lkc-1,identityPoolId=pool-2\nhttps.ca.location=" + authority,
	} {
		config, err := configFrom(t, head+text)
		testkit.Must(t, err)
		got, err := (&bearer{ctx: t.Context(), login: config.login}).Token()
		if err != nil || got.Token != `client_credentials|alice|s3+\t|a b` ||
			!maps.Equal(got.Extensions, map[string]string{"logicalCluster": "lkc-1", "identityPoolId": "pool-2"}) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}

	config, err := configFrom(t, head+oauthJAAS+" clientId=alice clientSecret=s3cret;")
	testkit.Must(t, err)
	_, err = config.login.tokens.Get(t.Context())
	if !Permanent(err) || !strings.Contains(err.Error(), "token server's certificate") || strings.Contains(Remedy(err), "broker") {
		t.Errorf("an unknown authority gives %v", err)
	}
}

// madeUpAWS keeps AWS's library away from this machine's keys and from the network.
func madeUpAWS(t *testing.T) {
	t.Helper()
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "none"))
	t.Setenv("AWS_ACCESS_KEY_ID", "MADEUPKEY")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "made-up-secret")
}

func TestIAMGivesTheSignersToken(t *testing.T) {
	madeUpAWS(t)
	t.Setenv("AWS_REGION", "us-east-2")
	const handler = "software.amazon.msk.auth.iam.IAMOAuthBearerLoginCallbackHandler\n"
	for _, c := range []struct{ text, broker, region string }{
		{iamHead + iamJAAS + ";\nsasl.client.callback.handler.class=software.amazon.msk.auth.iam.IAMClientCallbackHandler",
			"b-1.demo.abc123.c2.kafka.eu-west-1.amazonaws.com:9098", "eu-west-1"},
		{oauthHead + oauthJAAS + ";\nsasl.login.callback.handler.class=" + handler + "sasl.client.callback.handler.class=" + handler,
			"boot-abc.c1.kafka-serverless.ap-south-1.amazonaws.com:9098", "ap-south-1"},
		{"security.protocol=sasl_ssl\nsasl.mechanisms=aws_msk_iam", "kafka.example.com:9098", "us-east-2"},
	} {
		synctest.Test(t, func(t *testing.T) { // the clock stands still, so two signatures are equal. No broker is dialled.
			config, err := configFrom(t, c.text, c.broker)
			testkit.Must(t, err)
			got, err := config.login.tokens.Get(t.Context())
			testkit.Must(t, err)
			want, _, err := signer.GenerateAuthTokenFromCredentialsProvider(t.Context(), c.region, credentials.NewStaticCredentialsProvider("MADEUPKEY", "made-up-secret", ""))
			if err != nil || got != want || config.login.mechanism != "OAUTHBEARER" {
				t.Errorf("%s: got %s by %s, want %s, %v", c.broker, got, config.login.mechanism, want, err)
			}
		})
	}

	t.Setenv("AWS_REGION", "")
	config, err := configFrom(t, iamHead, "kafka.example.com:9098")
	testkit.Must(t, err)
	if _, err := config.login.tokens.Get(t.Context()); !Permanent(err) || !strings.Contains(err.Error(), "AWS_REGION") {
		t.Errorf("without a region: %v", err)
	}
}

func TestIAMAssumesARole(t *testing.T) {
	madeUpAWS(t)
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `<AssumeRoleResponse><AssumeRoleResult><Credentials><AccessKeyId>%s-%s-%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
			<SessionToken>t</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration></Credentials></AssumeRoleResult></AssumeRoleResponse>`,
			r.FormValue("RoleArn"), r.FormValue("RoleSessionName"), r.FormValue("ExternalId"))
	}))
	defer sts.Close()
	t.Setenv("AWS_ENDPOINT_URL", sts.URL)
	t.Setenv("AWS_REGION", "us-east-2")
	config, err := configFrom(t, iamHead+iamJAAS+` awsRoleArn="role" awsRoleSessionName="session" awsRoleExternalId="external";`)
	testkit.Must(t, err)
	got, err := config.login.tokens.Get(t.Context())
	testkit.Must(t, err)
	signed, err := base64.RawURLEncoding.DecodeString(got)
	if err != nil || !strings.Contains(string(signed), "X-Amz-Credential=role-session-external") {
		t.Errorf("got %s, %v", signed, err)
	}
}

func TestRefusedTokenSettings(t *testing.T) {
	const (
		address = "sasl.oauthbearer.token.endpoint.url=https://login.example.com/token\n"
		whole   = oauthHead + address + "sasl.oauthbearer.client.id=a\nsasl.oauthbearer.client.secret=s3cret\n"
	)
	for text, want := range map[string]string{
		oauthHead:           "token.endpoint.url",
		oauthHead + address: "clientSecret",
		whole + "sasl.oauthbearer.token.endpoint.url=https://a:s3cret@login.example.com": "token.endpoint.url",
		whole + "sasl.oauthbearer.token.endpoint.url=file:///token":                      "token.endpoint.url",
		whole + "sasl.oauthbearer.method=default":                                        "sasl.oauthbearer.method",
		whole + "sasl.oauthbearer.extensions=auth=x":                                     "extension",
		whole + "sasl.oauthbearer.assertion.file=/x":                                     "sasl.oauthbearer.assertion.file",
		whole + "sasl.login.callback.handler.class=com.example.Handler":                  "com.example.Handler",
		whole + oauthJAAS + " clientSecret=other;":                                       "disagrees",
		whole + oauthJAAS + " unsecuredLoginStringClaim_sub=s3cret;":                     "takes clientId",
		whole + oauthJAAS + " ssl.cipher.suites=x;":                                      "ssl.cipher.suites",
		whole + scramModule + ";":                                                        "ScramLoginModule",
		javaLogin + address:                                                              "does not go with",
		iamHead + iamJAAS + " awsRoleSecretAccessKey=s3cret;":                            "takes awsProfileName",
		iamHead + "security.protocol=SASL_PLAINTEXT":                                     "SASL_SSL",
	} {
		if _, err := configFrom(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
}
