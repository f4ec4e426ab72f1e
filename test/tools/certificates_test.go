package tools

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"bankbalance/internal/testkit"
)

// An identity is a certificate with its key, made for one test.
type identity struct {
	t           *testing.T
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

func newAuthority(t *testing.T) identity {
	return identity{t: t}.sign(&x509.Certificate{Subject: pkix.Name{CommonName: rand.Text()}, IsCA: true, BasicConstraintsValid: true})
}

func (i identity) issue(name string, addresses ...net.IP) identity {
	return i.sign(&x509.Certificate{Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: addresses})
}

func (i identity) sign(template *x509.Certificate) identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Must(i.t, err)
	if i.key == nil {
		i.certificate, i.key = template, key
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	der, err := x509.CreateCertificate(rand.Reader, template, i.certificate, key.Public(), i.key)
	testkit.Must(i.t, err)
	certificate, err := x509.ParseCertificate(der)
	testkit.Must(i.t, err)
	return identity{i.t, certificate, key}
}

func (i identity) certificatePEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.certificate.Raw}))
}

// keyPEM is encrypted unless password is empty.
func (i identity) keyPEM(password string) string {
	der, err := pkcs8.MarshalPrivateKey(i.key, []byte(password), nil)
	testkit.Must(i.t, err)
	block := &pem.Block{Type: "PRIVATE KEY", Bytes: der}
	if password != "" {
		block.Type = "ENCRYPTED PRIVATE KEY"
	}
	return string(pem.EncodeToMemory(block))
}

// keyStore holds the key, and its certificate after those of the others.
func (i identity) keyStore(password string, others ...identity) []byte {
	var certificates []*x509.Certificate
	for _, holder := range append(others, i) {
		certificates = append(certificates, holder.certificate)
	}
	store, err := pkcs12.Modern.Encode(i.key, certificates[0], certificates[1:], password)
	testkit.Must(i.t, err)
	return store
}

func (i identity) trustStore(password string) []byte {
	store, err := pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{i.certificate}, password)
	testkit.Must(i.t, err)
	return store
}

// serverConfig demands a client certificate from one of the authorities, if any is given.
func (i identity) serverConfig(clientAuthorities ...identity) *tls.Config {
	config := &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{i.certificate.Raw}, PrivateKey: i.key}},
		ClientCAs:    x509.NewCertPool(),
	}
	for _, ca := range clientAuthorities {
		config.ClientAuth = tls.RequireAndVerifyClientCert
		config.ClientCAs.AddCert(ca.certificate)
	}
	return config
}
