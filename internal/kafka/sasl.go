package kafka

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"
)

// A login is a SASL mechanism with its credentials.
type login struct {
	mechanism      sarama.SASLMechanism
	user, password string
	silent         bool // a SCRAM conversation ends before its first word
}

var scramHashes = map[sarama.SASLMechanism]scram.HashGeneratorFcn{
	sarama.SASLTypeSCRAMSHA256: scram.SHA256,
	sarama.SASLTypeSCRAMSHA512: scram.SHA512,
}

func (p clientProperties) login() (*login, error) {
	key, mechanism := p.first("sasl.mechanism", "sasl.mechanisms")
	l := &login{mechanism: sarama.SASLMechanism(strings.ToUpper(mechanism)), user: p["sasl.username"], password: p["sasl.password"]}
	if l.mechanism != sarama.SASLTypePlaintext && scramHashes[l.mechanism] == nil {
		return nil, fmt.Errorf("%s %.20q is not supported: it must be PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512", key, mechanism)
	}
	if jaas := p["sasl.jaas.config"]; jaas != "" {
		user, password, err := parseJAAS(jaas)
		if err != nil {
			return nil, fmt.Errorf("sasl.jaas.config: %w", err)
		}
		if (l.user != "" && l.user != user) || (l.password != "" && l.password != password) {
			return nil, errors.New("sasl.jaas.config disagrees with sasl.username and sasl.password: keep one of them")
		}
		l.user, l.password = user, password
	}
	if l.user == "" || l.password == "" {
		return nil, errors.New("SASL needs a user name and a password, in sasl.jaas.config or in sasl.username and sasl.password")
	}
	return l, nil
}

var (
	jaasEntry  = regexp.MustCompile(`(?is)^([\w.]+)\s+(?:required|requisite|sufficient|optional)\b(.*?)\s*;?$`)
	jaasOption = regexp.MustCompile(`(?s)^\s*([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s"';]+))`)
	jaasEscape = regexp.MustCompile(`(?s)\\(.)`)
)

// parseJAAS reads one entry: a login module, its flag, and options.
func parseJAAS(text string) (user, password string, err error) {
	errSyntax := errors.New(`it must read: MODULE required username="…" password="…";`)
	entry := jaasEntry.FindStringSubmatch(text)
	if entry == nil {
		return "", "", errSyntax
	}
	if module := entry[1]; !strings.HasSuffix(module, ".PlainLoginModule") && !strings.HasSuffix(module, ".ScramLoginModule") {
		return "", "", fmt.Errorf("the login module %.100s is not supported, only PlainLoginModule and ScramLoginModule", module)
	}
	for rest := entry[2]; rest != ""; {
		option := jaasOption.FindStringSubmatch(rest)
		if option == nil {
			return "", "", errSyntax
		}
		switch value := jaasEscape.ReplaceAllString(option[2]+option[3], "$1") + option[4]; option[1] {
		case "username":
			user = value
		case "password":
			password = value
		case "serviceName": // it means something only to Kerberos
		case "tokenauth":
			return "", "", errors.New("the option tokenauth is not supported")
		default:
			return "", "", errSyntax // unnamed, since it may be the rest of a password with a quote in it
		}
		rest = rest[len(option[0]):]
	}
	return user, password, nil
}

func (l *login) apply(config *sarama.Config) {
	sasl := &config.Net.SASL
	sasl.Enable, sasl.Mechanism, sasl.User, sasl.Password = true, l.mechanism, l.user, l.password
	if hash := scramHashes[l.mechanism]; hash != nil {
		sasl.SCRAMClientGeneratorFunc = func() sarama.SCRAMClient { return &scramClient{hash: hash, silent: l.silent} }
	}
}

// A scramClient is one SCRAM conversation, as sarama wants it.
type scramClient struct {
	*scram.ClientConversation
	hash   scram.HashGeneratorFcn
	silent bool
}

// Begin leaves out SASLprep, as Kafka does when it stores a password.
func (c *scramClient) Begin(user, password, authzID string) error {
	if c.silent {
		return errLoginWanted
	}
	client, err := c.hash.NewClientUnprepped(user, password, authzID)
	if err != nil {
		return err
	}
	c.ClientConversation = client.NewConversation()
	return nil
}
