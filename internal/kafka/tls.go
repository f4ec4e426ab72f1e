package kafka

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/youmark/pkcs8"
	"software.sslmate.com/src/go-pkcs12"

	"bankbalance/internal/reload"
)

// renewedTLS follows the stores, certificates and keys on disk.
func (p clientProperties) renewedTLS() (func() *tls.Config, error) {
	var paths []string
	for _, store := range []string{"truststore", "ca", "keystore", "certificate", "key"} {
		if path := p["ssl."+store+".location"]; !pemBoundary.MatchString(path) { // PEM text there is a secret, not a path
			paths = append(paths, path)
		}
	}
	return reload.OnChange(p.tlsConfig, paths...)
}

func (p clientProperties) tlsConfig() (config *tls.Config, err error) {
	for _, key := range []string{"ssl.truststore.type", "ssl.keystore.type"} {
		if !slices.Contains([]string{"", "PEM", "PKCS12", "JKS"}, strings.ToUpper(p[key])) {
			return nil, fmt.Errorf("%s must be PEM or PKCS12", key)
		}
	}
	if verify := p["enable.ssl.certificate.verification"]; verify != "" && !strings.EqualFold(verify, "true") {
		return nil, errors.New("enable.ssl.certificate.verification cannot be turned off: name the broker's CA in ssl.ca.location")
	}
	config = &tls.Config{}
	if config.MinVersion, config.MaxVersion, err = p.tlsVersions(); err != nil {
		return nil, err
	}
	if config.RootCAs, err = p.trustedCertificates(); err != nil {
		return nil, err
	}
	if config.Certificates, err = p.clientCertificates(); err != nil {
		return nil, err
	}
	algorithm, stated := p["ssl.endpoint.identification.algorithm"]
	switch algorithm = strings.ToLower(algorithm); {
	case !stated || algorithm == "https":
	case algorithm == "" || algorithm == "none":
		acceptAnyHostName(config)
	default:
		return nil, errors.New("ssl.endpoint.identification.algorithm must be https, none or empty")
	}
	return config, nil
}

func (p clientProperties) tlsVersions() (lowest, highest uint16, err error) {
	if !slices.Contains([]string{"", "TLS", "TLSV1.2", "TLSV1.3"}, strings.ToUpper(p["ssl.protocol"])) {
		return 0, 0, errors.New("ssl.protocol must be TLS, TLSv1.2 or TLSv1.3")
	}
	enabled := strings.ToUpper(p["ssl.enabled.protocols"])
	lowest, highest = tls.VersionTLS12, tls.VersionTLS13
	if enabled != "" && !strings.Contains(enabled, "TLSV1.2") {
		lowest = tls.VersionTLS13
	}
	if enabled != "" && !strings.Contains(enabled, "TLSV1.3") {
		highest = tls.VersionTLS12
	}
	if lowest > highest {
		return 0, 0, errors.New("ssl.enabled.protocols must include TLSv1.2 or TLSv1.3")
	}
	return lowest, highest, nil
}

// acceptAnyHostName still checks the chain. crypto/tls can only drop both checks at once.
func acceptAnyHostName(config *tls.Config) {
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: poolOf(state.PeerCertificates[1:])}
		if _, err := state.PeerCertificates[0].Verify(options); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
}

func poolOf(certificates []*x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, certificate := range certificates {
		pool.AddCert(certificate)
	}
	return pool
}

// trustedCertificates returns nil for those of the system.
func (p clientProperties) trustedCertificates() (*x509.CertPool, error) {
	if p["ssl.ca.location"] == "probe" { // librdkafka's word for them
		return nil, nil
	}
	store, err := p.material("ssl.truststore.location", "ssl.truststore.certificates", "ssl.ca.location", "ssl.ca.pem")
	if err != nil || store.content == nil {
		return nil, err
	}
	if !store.isPEM() {
		certificates, err := pkcs12.DecodeTrustStore(store.content, p["ssl.truststore.password"])
		if _, first, others, notKeyStore := pkcs12.DecodeChain(store.content, p["ssl.truststore.password"]); notKeyStore == nil {
			certificates, err = slices.Insert(others, 0, first), nil // one file may serve as both stores
		}
		return poolOf(certificates), store.pkcs12Error(err, "ssl.truststore.password")
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(store.content) {
		return nil, fmt.Errorf("%s holds no certificate", store.name)
	}
	return pool, nil
}

func (p clientProperties) clientCertificates() ([]tls.Certificate, error) {
	key, err := p.material("ssl.keystore.location", "ssl.keystore.key", "ssl.key.location", "ssl.key.pem")
	if err != nil {
		return nil, err
	}
	chain, err := p.material("ssl.keystore.certificate.chain", "ssl.certificate.location", "ssl.certificate.pem")
	if err != nil {
		return nil, err
	}
	var certificate tls.Certificate
	switch {
	case key.content == nil && chain.content == nil:
		return nil, nil
	case key.content == nil:
		return nil, fmt.Errorf("%s has no private key beside it, in ssl.key.location or ssl.keystore.key", chain.name)
	case key.isPEM():
		certificate, err = pemKeyPair(key, chain, p["ssl.key.password"])
	default:
		certificate, err = pkcs12KeyPair(key, p["ssl.keystore.password"])
	}
	return []tls.Certificate{certificate}, err
}

func pemKeyPair(key, chain material, password string) (tls.Certificate, error) {
	if chain.content == nil {
		chain = key
	}
	plainKey, err := decryptKey(key.content, password)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s: %w", key.name, err)
	}
	certificate, err := tls.X509KeyPair(chain.content, plainKey)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s and its certificate: %w", key.name, err)
	}
	return certificate, nil
}

// decryptKey returns PEM text whose private key is not encrypted.
func decryptKey(text []byte, password string) ([]byte, error) {
	const convert = "`openssl pkcs8 -topk8 -v2 aes256` converts it"
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Headers["DEK-Info"] != "" {
			return nil, errors.New("the key is encrypted in OpenSSL's old way, which is not supported: " + convert)
		}
		if block.Type != "ENCRYPTED PRIVATE KEY" {
			continue
		}
		if password == "" {
			return nil, errors.New("the key is encrypted, and ssl.key.password is not set")
		}
		key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(password))
		if err != nil {
			return nil, fmt.Errorf("ssl.key.password does not open the key; if it is right, %s: %w", convert, err)
		}
		der, err := x509.MarshalPKCS8PrivateKey(key)
		return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
	}
	return text, nil
}

// pkcs12KeyPair finds the key's certificate and that one's issuers. keytool stores them in the order of their aliases, among any others.
func pkcs12KeyPair(store material, password string) (tls.Certificate, error) {
	key, first, others, err := pkcs12.DecodeChain(store.content, password)
	if err != nil {
		return tls.Certificate{}, store.pkcs12Error(err, "ssl.keystore.password")
	}
	pair, unused := tls.Certificate{PrivateKey: key}, slices.Insert(others, 0, first)
	isNext := func(c *x509.Certificate) bool {
		public, known := c.PublicKey.(interface{ Equal(crypto.PublicKey) bool })
		signer, signs := key.(crypto.Signer)
		return known && signs && public.Equal(signer.Public())
	}
	for i := slices.IndexFunc(unused, isNext); i >= 0; i = slices.IndexFunc(unused, isNext) {
		link := unused[i]
		pair.Certificate, unused = append(pair.Certificate, link.Raw), slices.DeleteFunc(unused, link.Equal)
		isNext = func(c *x509.Certificate) bool { return link.CheckSignatureFrom(c) == nil }
	}
	if len(pair.Certificate) == 0 {
		return pair, fmt.Errorf("%s holds no certificate for its key", store.name)
	}
	return pair, nil
}

// A material is certificates or a key, from a file or from a setting itself. Its content is nil if none was given.
// The content decides its format, as in Java, where a store of the type JKS is most often PKCS12.
type material struct {
	name    string
	content []byte
}

// pemBoundary finds the lines that lose their ends when PEM text is written as one value.
var pemBoundary = regexp.MustCompile(`\s*(-----(?:BEGIN|END) [A-Z0-9 ]+-----)\s*`)

// material reads the first of the settings that has a value.
func (p clientProperties) material(keys ...string) (material, error) {
	key, value := p.first(keys...)
	switch {
	case value == "":
		return material{}, nil
	case !strings.HasSuffix(key, ".location") && !pemBoundary.MatchString(value):
		return material{}, fmt.Errorf("%s is not PEM text", key)
	case pemBoundary.MatchString(value):
		return material{key, []byte(pemBoundary.ReplaceAllString(value, "\n$1\n"))}, nil
	}
	m := material{name: key + " " + value, content: []byte{}}
	paths := []string{value}
	if entries, err := os.ReadDir(value); err == nil && key == "ssl.ca.location" {
		paths = nil
		for _, entry := range slices.DeleteFunc(entries, os.DirEntry.IsDir) {
			paths = append(paths, filepath.Join(value, entry.Name()))
		}
	}
	for _, path := range paths {
		content, err := readSettingsFile(path)
		if err != nil {
			return material{}, fmt.Errorf("%s %s: %w", key, path, err)
		}
		if m.content = append(m.content, content...); len(paths) > 1 {
			m.content = append(m.content, '\n')
		}
	}
	return m, nil
}

func (m material) isPEM() bool { return bytes.Contains(m.content, []byte("-----BEGIN ")) }

func (m material) pkcs12Error(err error, passwordKey string) error {
	const jksMagic = "\xfe\xed\xfe\xed"
	switch {
	case err == nil:
		return nil
	case bytes.HasPrefix(m.content, []byte(jksMagic)):
		return fmt.Errorf("%s is in the old JKS format: `keytool -importkeystore -deststoretype PKCS12` converts it", m.name)
	case errors.Is(err, pkcs12.ErrIncorrectPassword):
		return fmt.Errorf("%s does not open %s", passwordKey, m.name)
	}
	return fmt.Errorf("%s is neither PEM nor usable PKCS12: %w", m.name, err)
}
