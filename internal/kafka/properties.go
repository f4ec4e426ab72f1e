package kafka

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/magiconair/properties"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxSettingsFileBytes bounds client.properties and each file that it names.
const maxSettingsFileBytes = 4 << 20

// clientProperties are the settings of a client.properties file, in Java's dialect or librdkafka's.
// Its errors name keys and files, and never a value that could be secret.
type clientProperties map[string]string

var (
	bearsOnSecurity = regexp.MustCompile(`(^|[^a-z])(ssl|tls|sasl|security|config\.providers)($|[^a-z])`)

	supportedSecurityKeys = []string{
		"security.protocol",
		"sasl.mechanism", "sasl.mechanisms", "sasl.jaas.config", "sasl.username", "sasl.password",
		"ssl.protocol", "ssl.enabled.protocols", "ssl.endpoint.identification.algorithm", "enable.ssl.certificate.verification",
		"ssl.truststore.location", "ssl.truststore.password", "ssl.truststore.type", "ssl.truststore.certificates",
		"ssl.ca.location", "ssl.ca.pem",
		"ssl.keystore.location", "ssl.keystore.password", "ssl.keystore.type", "ssl.keystore.key", "ssl.keystore.certificate.chain",
		"ssl.certificate.location", "ssl.certificate.pem", "ssl.key.location", "ssl.key.pem", "ssl.key.password",
	}

	// guaranteed are the settings on which exactly-once rests, with the values that agree with it.
	guaranteed = map[string][]string{
		"acks": {"all", "-1"}, "request.required.acks": {"all", "-1"}, "enable.idempotence": {"true"},
		"isolation.level": {"read_committed"}, "enable.auto.commit": {"false"}, "transactional.id": nil,
	}

	// librdkafka has no escapes, and these keys are its alone.
	literalLine = regexp.MustCompile(`(?m)^[ \t]*sasl\.(username|password|oauthbearer\.client\.secret)[ \t]*=.*$`)
)

func readClientProperties(path string) (clientProperties, error) {
	raw, err := readSettingsFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), string(raw))
	if err != nil {
		return nil, err
	}
	if strings.ContainsRune(text, 0) {
		return nil, errors.New("it is not a text file in UTF-8")
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text) // the parser ends a continued line at CR LF
	text = literalLine.ReplaceAllStringFunc(text, func(line string) string { return strings.ReplaceAll(line, `\`, `\\`) })
	loaded, err := (&properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}).LoadBytes([]byte(text + "\n"))
	if err != nil {
		return nil, err
	}
	file := clientProperties{}
	for _, key := range loaded.Keys() {
		file[strings.ToLower(key)] = strings.TrimSpace(loaded.GetString(key, ""))
	}
	return file, file.check()
}

func readSettingsFile(path string) ([]byte, error) {
	var content []byte
	file, err := os.Open(path)
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, maxSettingsFileBytes+1))
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, failure.Err // the caller names the file
	}
	if len(content) > maxSettingsFileBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", maxSettingsFileBytes>>20)
	}
	return content, err
}

// check refuses what would otherwise leave a connection less safe than the file asks. Settings of other kinds are ignored.
func (p clientProperties) check() error {
	for _, key := range slices.Sorted(maps.Keys(p)) {
		if agreeing, fixed := guaranteed[key]; fixed && !slices.Contains(agreeing, strings.ToLower(p[key])) {
			slog.Warn("a setting in --command-config is ignored, since exactly-once rests on it", "setting", key)
		}
		switch {
		case !bearsOnSecurity.MatchString(key) || strings.HasPrefix(key, "schema.registry."):
		case !slices.Contains(supportedSecurityKeys, key) && !slices.Contains(bearerKeys, key) && !bearerTuning.MatchString(key):
			return fmt.Errorf("the setting %.80q is not supported: docs/security.md lists those that are", key)
		case strings.ContainsRune(p[key], '\uFFFD'):
			return fmt.Errorf("the value of %s is not UTF-8", key)
		case p["security.protocol"] == "":
			return fmt.Errorf("%s is set but security.protocol is not, which would mean plain text and no login", key)
		}
	}
	return nil
}

// first returns the first of the keys that has a value. If none has, it returns the first key and "".
func (p clientProperties) first(keys ...string) (key, value string) {
	for _, key := range keys {
		if p[key] != "" {
			return key, p[key]
		}
	}
	return keys[0], ""
}

func (p clientProperties) protocol() (encrypted, withLogin bool, err error) {
	protocol := strings.ToUpper(p["security.protocol"])
	if !slices.Contains([]string{"", "PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}, protocol) {
		return false, false, errors.New("security.protocol must be PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL")
	}
	return strings.HasSuffix(protocol, "SSL"), strings.HasPrefix(protocol, "SASL"), nil
}
