package kafka

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A jaas is the one entry of sasl.jaas.config. It is zero if the file has none.
type jaas struct {
	module  string // without its Java package
	options map[string]string
}

var (
	jaasEntry  = regexp.MustCompile(`(?is)^([\w.]+)\s+(?:required|requisite|sufficient|optional)\b(.*?)\s*;?$`)
	jaasOption = regexp.MustCompile(`(?s)^\s*([\w.]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s"';]+))`)
	jaasEscape = regexp.MustCompile(`(?s)\\(.)`)

	errJAASSyntax = errors.New(`sasl.jaas.config must read: MODULE required NAME="VALUE" …;`)
)

// parseJAAS reads a login module, its flag, and options.
func parseJAAS(text string) (jaas, error) {
	if text == "" {
		return jaas{}, nil
	}
	entry := jaasEntry.FindStringSubmatch(text)
	if entry == nil {
		return jaas{}, errJAASSyntax
	}
	j := jaas{module: className(entry[1]), options: map[string]string{}}
	for rest := entry[2]; rest != ""; {
		option := jaasOption.FindStringSubmatch(rest)
		if option == nil {
			return jaas{}, errJAASSyntax
		}
		j.options[option[1]] = jaasEscape.ReplaceAllString(option[2]+option[3], "$1") + option[4]
		rest = rest[len(option[0]):]
	}
	return j, nil
}

func className(qualified string) string { return qualified[strings.LastIndex(qualified, ".")+1:] }

// check refuses any other module, and any other option. An option that ends in * is a prefix.
func (j jaas) check(modules []string, options ...string) error {
	if j.module != "" && !slices.Contains(modules, j.module) {
		return fmt.Errorf("sasl.jaas.config: the login module %.100s does not go with this sasl.mechanism, which takes %s", j.module, strings.Join(modules, " or "))
	}
	for _, name := range slices.Sorted(maps.Keys(j.options)) {
		known := slices.ContainsFunc(options, func(option string) bool {
			prefix, isPrefix := strings.CutSuffix(option, "*")
			return name == option || (isPrefix && strings.HasPrefix(name, prefix))
		})
		switch {
		case name == "tokenauth":
			return errors.New("sasl.jaas.config: the option tokenauth is not supported")
		case !known: // unnamed, since it may be the rest of a password with a quote in it
			return fmt.Errorf("sasl.jaas.config has an option that is not supported, or a stray quote: %s takes %s", j.module, strings.Join(options, ", "))
		}
	}
	return nil
}

// value returns what the entry's option or any of the keys says. They must not disagree.
func (j jaas) value(option string, p clientProperties, keys ...string) (string, error) {
	value, from := j.options[option], "sasl.jaas.config"
	for _, key := range keys {
		if p[key] != "" && value != "" && p[key] != value {
			return "", fmt.Errorf("%s disagrees with %s: keep one of them", from, key)
		}
		if p[key] != "" {
			value, from = p[key], key
		}
	}
	return value, nil
}
