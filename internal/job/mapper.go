package job

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"slices"
	"strings"

	"bankbalance/internal/decode"
	"bankbalance/internal/mapping"
	"bankbalance/internal/mapping/propose"
	"bankbalance/internal/stream/jobapi"
)

// A StoredMapping is how the balance job reads its input, as each position keeps it.
type StoredMapping struct {
	mapping.Spec `json:",inline"`
	// Registry is the URL of the schema registry, without a sign-in, or "".
	Registry string `json:"schema_registry,omitempty"`
	// Unstated marks a job that format 1 stored, and that has been given no flags since. It takes the first that it gets.
	Unstated bool `json:"unstated,omitzero"`
}

// ParseMapping reads what a position keeps.
func ParseMapping(rules jsontext.Value) (m StoredMapping, err error) {
	if err := json.Unmarshal(rules, &m); err != nil {
		return m, fmt.Errorf("the stored mapping is unreadable: %w", err)
	}
	return m, nil
}

// An OpenRegistry returns the schema registry that the flags name, or else the one at storedURL, or nil if that is "".
// It gives the same one each time, and goroutines may share it.
type OpenRegistry func(storedURL string) (*decode.Registry, error)

// A Mapper chooses the balance job's mapping from the flags and from what is stored. The zero value has no flags.
type Mapper struct {
	Given    mapping.Spec
	Remap    bool
	Registry OpenRegistry // or nil
}

func (m Mapper) registry(storedURL string) (*decode.Registry, error) {
	if m.Registry == nil {
		return nil, nil
	}
	return m.Registry(storedURL)
}

const recounts = "Since the account or the id is read in another way, a retry of an earlier record would count again"

// Choose implements jobapi.Mapper.
func (m Mapper) Choose(rules jsontext.Value, upgrade bool) (_ jsontext.Value, notice string, err error) {
	stored := StoredMapping{Unstated: upgrade}
	if rules != nil {
		if stored, err = ParseMapping(rules); err != nil {
			return nil, "", err
		}
	} else if !upgrade {
		stored.Spec = m.Given
	}
	chosen := stored
	switch {
	case m.Given.Same(stored.Spec):
	case m.Given.Empty() && !m.Remap:
		notice = "reading by the stored mapping: " + stored.String()
	case m.Remap || stored.Unstated:
		chosen.Spec, chosen.Unstated = m.Given, false
		notice = "reading by the new mapping from here on"
		if !m.Given.SameIdentity(stored.Spec) {
			notice += ". " + recounts
		}
	default:
		return nil, "", m.mismatch(stored.Spec)
	}
	registry, err := m.registry(stored.Registry)
	if err != nil {
		return nil, "", err
	}
	if registry != nil {
		chosen.Registry = registry.URL()
	}
	if rules != nil && chosen.Same(stored.Spec) && chosen.Registry == stored.Registry {
		return rules, notice, nil
	}
	rules, err = json.Marshal(chosen, json.Deterministic(true))
	return rules, notice, err
}

func (m Mapper) mismatch(stored mapping.Spec) error {
	cause, remedy := "the job reads its input with no mapping", "Leave out --where, --map and --ignore to go on so, or add --remap to read by the new flags from here on"
	if !stored.Empty() {
		cause = "the job reads its input with " + stored.String()
	}
	if !m.Given.SameIdentity(stored) {
		remedy += ". " + recounts
	}
	return &jobapi.Halt{Cause: cause + ", not with " + m.Given.String(), Remedy: remedy}
}

// Check implements jobapi.Mapper.
func (m Mapper) Check(rules jsontext.Value, records []jobapi.Record, upgrade bool) error {
	chosen, sample, err := m.Sample(rules, records)
	if err != nil {
		return err
	}
	verdicts, err := propose.Try(chosen, sample)
	if err != nil {
		return err
	}
	cause := misfit(verdicts, upgrade)
	if cause == "" {
		return nil
	}
	remedy := "Nothing has been counted from there. The same command with --dry-run shows how each record would be read"
	proposal, err := propose.Flags(chosen, sample)
	if err != nil {
		return err
	}
	if proposal != nil {
		remedy = strings.Join(slices.Concat([]string{remedy + "."}, proposal.Notes, []string{"These flags fit the sample: " + proposal.Spec.String()}), " ")
	}
	return &jobapi.Halt{Cause: cause, Remedy: remedy}
}

// Sample readies records for a trial of the mapping.
func (m Mapper) Sample(rules jsontext.Value, records []jobapi.Record) (mapping.Spec, propose.Sample, error) {
	chosen, err := ParseMapping(rules)
	if err != nil {
		return mapping.Spec{}, propose.Sample{}, err
	}
	var sample propose.Sample
	for _, r := range records {
		sample.Records = append(sample.Records, propose.Record{
			Partition: r.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value, Headers: appendHeaders(nil, r.Headers),
		})
	}
	sample.Registry, err = m.registry(chosen.Registry)
	return chosen.Spec, sample, err
}

// misfit says why a job must not start on these records, or is "".
func misfit(verdicts []propose.Verdict, upgrade bool) string {
	const manyDead = 20
	place := func(v propose.Verdict) string {
		return fmt.Sprintf("offset %d of the input's partition %d, %s", v.Offset, v.Partition, v.Refusal.Detail)
	}
	for _, v := range verdicts {
		if upgrade && v.UnmappedCommand {
			return fmt.Sprintf("the record at offset %d of the input's partition %d has a field named command, which the release before ignored: "+
				"give --map command=nil to go on ignoring it, or --map command=json.command to have commands carried out", v.Offset, v.Partition)
		}
		if v.Refusal != nil && v.Refusal.Reason == decode.NeedsMapping {
			return "a record needs a mapping: at " + place(v)
		}
	}
	dead := slices.DeleteFunc(slices.Clone(verdicts), func(v propose.Verdict) bool { return v.Refusal == nil })
	if len(dead) < manyDead || slices.ContainsFunc(verdicts, func(v propose.Verdict) bool { return v.Transaction != nil }) {
		return ""
	}
	return fmt.Sprintf("no record of a sample would count, and %d would be dead letters: at %s", len(dead), place(dead[0]))
}
