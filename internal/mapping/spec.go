// Package mapping reads bank transactions from other people's records: which records count, and where each part of a
// transaction is. Where a record could be read in two ways and no flag says which, it raises a doubt and counts nothing.
package mapping

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"bankbalance/internal/job/expression"
)

// Fields are the names that --map takes.
var Fields = []string{"name", "amount", "time", "id", "currency", "command", "to", "of"}

// A Spec is a mapping as its flags give it, and as a job stores it. The zero value reads fields of the usual names.
type Spec struct {
	Where  string            `json:"where,omitempty"`
	Map    map[string]string `json:"map,omitempty"` // expressions, by the names in Fields
	Ignore []string          `json:"ignore,omitempty"`
}

// NewSpec reads the flags. Each of assignments has FIELD=EXPRESSION, or several of those on lines of their own.
func NewSpec(where string, assignments, ignore []string) (Spec, error) {
	s := Spec{Where: strings.TrimSpace(where), Map: map[string]string{}}
	for _, text := range assignments {
		for _, assignment := range splitAssignments(text) {
			field, source, _ := strings.Cut(assignment, "=")
			field, source = strings.TrimSpace(field), strings.TrimSpace(source)
			switch {
			case !slices.Contains(Fields, field) || source == "":
				return Spec{}, fmt.Errorf("--map %.80q is not FIELD=EXPRESSION, with one of the fields %s", assignment, strings.Join(Fields, ", "))
			case s.Map[field] != "":
				return Spec{}, fmt.Errorf("--map gives %s twice", field)
			}
			s.Map[field] = source
		}
	}
	for _, field := range ignore {
		s.Ignore = append(s.Ignore, strings.TrimPrefix(strings.TrimSpace(field), "json."))
	}
	slices.Sort(s.Ignore)
	s.Ignore = slices.Compact(s.Ignore)
	return s, nil
}

var startsAssignment = regexp.MustCompile(`^\s*\w+\s*=($|[^=])`)

// splitAssignments cuts text before each line that begins with a name and an equals sign. Other lines continue an expression.
func splitAssignments(text string) (assignments []string) {
	for line := range strings.Lines(strings.TrimSpace(text)) {
		if len(assignments) == 0 || startsAssignment.MatchString(line) {
			assignments = append(assignments, "")
		}
		assignments[len(assignments)-1] += line
	}
	return assignments
}

// Empty reports whether no flag was given.
func (s Spec) Empty() bool { return s.Where == "" && len(s.Map) == 0 && len(s.Ignore) == 0 }

// Same reports whether the two differ at most in how their expressions are spelled.
func (s Spec) Same(other Spec) bool {
	return expression.Same(s.Where, other.Where) && maps.EqualFunc(s.Map, other.Map, expression.Same) && slices.Equal(s.Ignore, other.Ignore)
}

// SameIdentity reports whether the two give a record the same account and the same id.
func (s Spec) SameIdentity(other Spec) bool {
	return expression.Same(s.Map["name"], other.Map["name"]) && expression.Same(s.Map["id"], other.Map["id"])
}

// Clone returns a copy that may be changed.
func (s Spec) Clone() Spec {
	clone := Spec{Where: s.Where, Map: map[string]string{}, Ignore: slices.Clone(s.Ignore)}
	maps.Copy(clone.Map, s.Map)
	return clone
}

// String spells the flags, ready to be pasted into a shell.
func (s Spec) String() string {
	var flags []string
	if s.Where != "" {
		flags = append(flags, "--where "+shellQuote(s.Where))
	}
	for _, field := range Fields {
		if source := s.Map[field]; source != "" {
			flags = append(flags, "--map "+shellQuote(field+"="+source))
		}
	}
	for _, field := range s.Ignore {
		flags = append(flags, "--ignore "+shellQuote(field))
	}
	return strings.Join(flags, " ")
}

var shellSafe = regexp.MustCompile(`^[\w.=/-]+$`)

func shellQuote(text string) string {
	if shellSafe.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
