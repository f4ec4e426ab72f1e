package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/IBM/sarama"

	"bankbalance/internal/kafka/token"
)

const (
	// iamMechanism is the name in AWS's library for Java. On the wire, MSK takes the same signature as an OAUTHBEARER token.
	iamMechanism = "AWS_MSK_IAM"
	oauthModule  = "OAuthBearerLoginModule"
)

var (
	// bearerKeys are the supported settings of OAuth and IAM.
	bearerKeys = []string{
		"sasl.oauthbearer.token.endpoint.url", "sasl.oauthbearer.scope", "sasl.oauthbearer.extensions",
		"sasl.oauthbearer.client.id", "sasl.oauthbearer.client.credentials.client.id",
		"sasl.oauthbearer.client.secret", "sasl.oauthbearer.client.credentials.client.secret",
		"sasl.oauthbearer.method", "sasl.oauthbearer.grant.type", "sasl.oauthbearer.jwt.retriever.class",
		"sasl.login.callback.handler.class", "sasl.client.callback.handler.class",
	}
	// bearerTuning matches the settings that say only when and how patiently Java asks for a token. They are ignored.
	bearerTuning = regexp.MustCompile(`^sasl\.(login\.(connect|read|refresh|retry)\.|oauthbearer\.header\.urlencode$)`)

	// bearerChoices are the values that mean client credentials or IAM. Any other would bring in code that we do not have.
	bearerChoices = []struct {
		key    string
		values []string
	}{
		{"sasl.oauthbearer.method", []string{"oidc", "OIDC"}},
		{"sasl.oauthbearer.grant.type", []string{"client_credentials"}},
		{"sasl.oauthbearer.jwt.retriever.class", []string{"ClientCredentialsJwtRetriever", "DefaultJwtRetriever"}},
		{"sasl.login.callback.handler.class", []string{"OAuthBearerLoginCallbackHandler", "IAMOAuthBearerLoginCallbackHandler"}},
		{"sasl.client.callback.handler.class", []string{"IAMClientCallbackHandler", "IAMOAuthBearerLoginCallbackHandler"}},
	}

	extensionName = regexp.MustCompile(`^[A-Za-z]+$`)
	mskBroker     = regexp.MustCompile(`\.kafka(?:-serverless)?\.([a-z0-9-]+)\.(?:amazonaws\.com|api\.aws)(?:\.cn)?:\d+$`)
)

func (p clientProperties) bearerLogin(mechanism string, entry jaas, brokers []string) (*login, error) {
	for _, choice := range bearerChoices {
		if value := p[choice.key]; value != "" && !slices.Contains(choice.values, className(value)) {
			return nil, fmt.Errorf("%s %.120q is not supported: it must be %s", choice.key, value, strings.Join(choice.values, " or "))
		}
	}
	_, handler := p.first("sasl.login.callback.handler.class", "sasl.client.callback.handler.class")
	if mechanism == iamMechanism || strings.HasPrefix(className(handler), "IAM") {
		return p.iamLogin(entry, brokers)
	}
	return p.oauthLogin(entry)
}

func (p clientProperties) iamLogin(entry jaas, brokers []string) (*login, error) {
	err := entry.check([]string{"IAMLoginModule", oauthModule},
		"awsProfileName", "awsRoleArn", "awsRoleSessionName", "awsRoleExternalId", "awsStsRegion", "awsDebugCreds", "awsMaxRetries", "awsMaxBackOffTimeMs")
	if err != nil {
		return nil, err
	}
	if !strings.EqualFold(p["security.protocol"], "SASL_SSL") {
		return nil, errors.New("AWS IAM needs security.protocol=SASL_SSL")
	}
	o := entry.options
	iam := token.IAM{
		Profile: o["awsProfileName"],
		Role:    o["awsRoleArn"], SessionName: o["awsRoleSessionName"], ExternalID: o["awsRoleExternalId"], STSRegion: o["awsStsRegion"],
	}
	for _, broker := range brokers {
		if match := mskBroker.FindStringSubmatch(broker); match != nil {
			iam.Region = match[1]
		}
	}
	return &login{mechanism: sarama.SASLTypeOAuth, tokens: token.FromIAM(iam)}, nil
}

func (p clientProperties) oauthLogin(entry jaas) (*login, error) {
	err := entry.check([]string{oauthModule}, "clientId", "clientSecret", "scope", "extension_*", "ssl.*")
	id, idErr := entry.value("clientId", p, "sasl.oauthbearer.client.id", "sasl.oauthbearer.client.credentials.client.id")
	secret, secretErr := entry.value("clientSecret", p, "sasl.oauthbearer.client.secret", "sasl.oauthbearer.client.credentials.client.secret")
	scope, scopeErr := entry.value("scope", p, "sasl.oauthbearer.scope")
	extensions, extensionsErr := p.extensions(entry)
	if err := cmp.Or(err, idErr, secretErr, scopeErr, extensionsErr); err != nil {
		return nil, err
	}
	c := token.ClientCredentials{URL: p["sasl.oauthbearer.token.endpoint.url"], ID: id, Secret: secret, Scope: scope}
	address, err := url.Parse(c.URL)
	if err != nil || address.Host == "" || address.User != nil || (address.Scheme != "https" && address.Scheme != "http") {
		return nil, errors.New("OAUTHBEARER needs sasl.oauthbearer.token.endpoint.url, as https://HOST/PATH")
	}
	if id == "" || secret == "" {
		return nil, errors.New("OAUTHBEARER needs clientId and clientSecret in sasl.jaas.config, or sasl.oauthbearer.client.id and sasl.oauthbearer.client.secret")
	}
	own, err := p.tokenServerTLS(entry)
	if err == nil {
		c.TLS, err = own.tlsConfig()
	}
	if err != nil {
		return nil, fmt.Errorf("among the token server's TLS settings: %w", err)
	}
	return &login{mechanism: sarama.SASLTypeOAuth, tokens: token.FromOAuth(c), extensions: extensions}, nil
}

// extensions go to the broker with the token. Confluent Cloud wants logicalCluster and identityPoolId.
func (p clientProperties) extensions(entry jaas) (map[string]string, error) {
	extensions := map[string]string{}
	for option, value := range entry.options {
		if name, found := strings.CutPrefix(option, "extension_"); found {
			extensions[name] = value
		}
	}
	for pair := range strings.FieldsFuncSeq(p["sasl.oauthbearer.extensions"], func(r rune) bool { return r == ',' }) {
		name, value, _ := strings.Cut(pair, "=")
		extensions[strings.TrimSpace(name)] = strings.TrimSpace(value)
	}
	for name, value := range extensions {
		if !extensionName.MatchString(name) || name == sarama.SASLExtKeyAuth || value == "" {
			return nil, errors.New(`each SASL extension needs a value, and a name of letters other than "auth"`)
		}
	}
	return extensions, nil
}

// tokenServerTLS returns the settings that are not the brokers': Java has them in the login entry, and librdkafka under https.
func (p clientProperties) tokenServerTLS(entry jaas) (clientProperties, error) {
	own := clientProperties{"ssl.ca.location": p["https.ca.location"], "ssl.ca.pem": p["https.ca.pem"]}
	for option, value := range entry.options {
		if !strings.HasPrefix(option, "ssl.") {
			continue
		}
		if !slices.Contains(supportedSecurityKeys, option) {
			return nil, fmt.Errorf("%.80q is not supported: docs/security.md lists those that are", option)
		}
		own[option] = value
	}
	return own, nil
}

// A bearer gives sarama the tokens for one connection.
type bearer struct {
	ctx   context.Context
	login *login
	shown string // the token that the broker has seen last
}

// Token implements sarama.AccessTokenProvider.
func (b *bearer) Token() (_ *sarama.AccessToken, err error) {
	b.shown, err = b.login.tokens.Get(b.ctx)
	return &sarama.AccessToken{Token: b.shown, Extensions: b.login.extensions}, err
}

// outdated reports whether there is a newer token. The connection is then replaced between two requests: a broker
// hangs up on the first request after a token's end, and if that were a commit, it could not be sent again.
func (b *bearer) outdated() bool { return b != nil && b.login.tokens.Latest() != b.shown }
