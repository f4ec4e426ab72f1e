package kafka

import (
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const registryPrefix = "schema.registry."

// RegistrySettings are what a client.properties file says about a schema registry.
type RegistrySettings struct {
	URL            string
	User, Password string
	Token          string
	// Headers name the cluster and the identity pool for which Confluent Cloud takes a token.
	Headers map[string]string
	// TLS is nil if the file has no setting for it.
	TLS *tls.Config
}

// ReadRegistrySettings reads commandConfigFile, unless it is "". If neither the file nor the caller has a registry's URL,
// the other settings serve nobody, and are not checked.
func ReadRegistrySettings(commandConfigFile string, callerHasURL bool) (RegistrySettings, error) {
	if commandConfigFile == "" {
		return RegistrySettings{}, nil
	}
	var settings RegistrySettings
	file, err := readClientProperties(commandConfigFile)
	if err == nil && (callerHasURL || file[registryPrefix+"url"] != "") {
		settings, err = file.registrySettings()
	}
	if err != nil {
		return RegistrySettings{}, fmt.Errorf("--command-config %s: %w", commandConfigFile, err)
	}
	return settings, nil
}

func (p clientProperties) registrySettings() (RegistrySettings, error) {
	settings := RegistrySettings{URL: p[registryPrefix+"url"], Token: p.forRegistry("bearer.auth.token"), Headers: map[string]string{}}
	if !slices.Contains([]string{"", "STATIC_TOKEN"}, strings.ToUpper(p.forRegistry("bearer.auth.credentials.source"))) {
		return settings, errors.New("bearer.auth.credentials.source must be STATIC_TOKEN")
	}
	for header, key := range map[string]string{"Target-Sr-Cluster": "bearer.auth.logical.cluster", "Confluent-Identity-Pool-Id": "bearer.auth.identity.pool.id"} {
		if value := p.forRegistry(key); value != "" {
			settings.Headers[header] = value
		}
	}
	var err error
	settings.User, settings.Password, err = p.registryLogin()
	if err != nil {
		return settings, err
	}
	settings.TLS, err = p.registryTLS()
	if err != nil {
		return settings, fmt.Errorf("among the settings that begin with %q: %w", registryPrefix, err)
	}
	return settings, nil
}

// forRegistry returns a setting that clients take with the registry's prefix or without it.
func (p clientProperties) forRegistry(key string) string {
	_, value := p.first(registryPrefix+key, key)
	return value
}

func (p clientProperties) registryLogin() (user, password string, err error) {
	switch source := strings.ToUpper(p.forRegistry("basic.auth.credentials.source")); source {
	case "URL":
		return "", "", nil
	case "SASL_INHERIT":
		l, err := p.login(nil)
		if err == nil && l.tokens != nil {
			err = errors.New("the brokers' login has no password")
		}
		if err != nil {
			return "", "", fmt.Errorf("basic.auth.credentials.source is SASL_INHERIT: %w", err)
		}
		return l.user, l.password, nil
	case "", "USER_INFO":
		info := p.forRegistry("basic.auth.user.info")
		user, password, found := strings.Cut(info, ":")
		if !found && (info != "" || source != "") {
			return "", "", errors.New("basic.auth.user.info must read USER:PASSWORD")
		}
		return user, password, nil
	}
	return "", "", errors.New("basic.auth.credentials.source must be USER_INFO, URL or SASL_INHERIT")
}

// registryTLS takes only the settings with the registry's prefix, as Confluent's clients do: the others are the brokers'.
func (p clientProperties) registryTLS() (*tls.Config, error) {
	own := clientProperties{}
	for _, prefixed := range slices.Sorted(maps.Keys(p)) {
		key, found := strings.CutPrefix(prefixed, registryPrefix)
		if !found || !bearsOnSecurity.MatchString(key) {
			continue
		}
		if !slices.Contains(supportedSecurityKeys, key) {
			return nil, fmt.Errorf("%.80q is not supported: docs/schemas.md lists those that are", key)
		}
		own[key] = p[prefixed]
	}
	if len(own) == 0 {
		return nil, nil
	}
	current, err := own.renewedTLS()
	if err != nil {
		return nil, err
	}
	config := current().Clone()
	if len(config.Certificates) > 0 {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &current().Certificates[0], nil }
	}
	return config, nil
}
