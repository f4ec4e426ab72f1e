package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/IBM/sarama"
	"github.com/xdg-go/scram"

	"bankbalance/internal/kafka/token"
)

// A login is a SASL mechanism with its credentials.
type login struct {
	mechanism      sarama.SASLMechanism
	user, password string
	silent         bool // a SCRAM conversation ends before its first word

	tokens     *token.Source // nil unless the mechanism is OAUTHBEARER
	extensions map[string]string
}

var scramHashes = map[sarama.SASLMechanism]scram.HashGeneratorFcn{
	sarama.SASLTypeSCRAMSHA256: scram.SHA256,
	sarama.SASLTypeSCRAMSHA512: scram.SHA512,
}

func (p clientProperties) login(brokers []string) (*login, error) {
	entry, err := parseJAAS(p["sasl.jaas.config"])
	if err != nil {
		return nil, err
	}
	key, stated := p.first("sasl.mechanism", "sasl.mechanisms")
	switch mechanism := strings.ToUpper(stated); mechanism {
	case sarama.SASLTypePlaintext, sarama.SASLTypeSCRAMSHA256, sarama.SASLTypeSCRAMSHA512:
		return p.passwordLogin(mechanism, entry)
	case sarama.SASLTypeOAuth, iamMechanism:
		return p.bearerLogin(mechanism, entry, brokers)
	}
	return nil, fmt.Errorf("%s %.20q is not supported: it must be PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM", key, stated)
}

func (p clientProperties) passwordLogin(mechanism string, entry jaas) (*login, error) {
	if key, value := p.first(bearerKeys...); value != "" {
		return nil, fmt.Errorf("the setting %s does not go with the mechanism %s", key, mechanism)
	}
	// serviceName means something only to Kerberos.
	err := entry.check([]string{"PlainLoginModule", "ScramLoginModule"}, "username", "password", "serviceName")
	user, userErr := entry.value("username", p, "sasl.username")
	password, passwordErr := entry.value("password", p, "sasl.password")
	if err := cmp.Or(err, userErr, passwordErr); err != nil {
		return nil, err
	}
	if user == "" || password == "" {
		return nil, errors.New("SASL needs a user name and a password, in sasl.jaas.config or in sasl.username and sasl.password")
	}
	return &login{mechanism: sarama.SASLMechanism(mechanism), user: user, password: password}, nil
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
