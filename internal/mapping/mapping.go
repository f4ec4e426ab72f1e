package mapping

import (
	"fmt"
	"slices"
	"strings"

	"bankbalance/internal/decode"
	"bankbalance/internal/job/expression"
)

// A Mapping is a compiled Spec. Goroutines may share it.
type Mapping struct {
	spec     Spec
	where    *expression.Program // nil without --where
	programs map[string]*expression.Program
}

// Compile checks and compiles the expressions.
func Compile(spec Spec) (_ *Mapping, err error) {
	m := &Mapping{spec: spec, programs: map[string]*expression.Program{}}
	if spec.Where != "" {
		if m.where, err = expression.Compile(spec.Where, expression.Scope{Condition: true}); err != nil {
			return nil, fmt.Errorf("--where: %w", err)
		}
	}
	for field, source := range spec.Map {
		if m.programs[field], err = expression.Compile(source, expression.Scope{}); err != nil {
			return nil, fmt.Errorf("--map %s: %w", field, err)
		}
	}
	return m, nil
}

// ignores reports whether --ignore names the field, by its name or by its path. The path begins with json, headers or schema.
func (m *Mapping) ignores(field decode.Path) bool {
	return slices.ContainsFunc(m.spec.Ignore, func(name string) bool {
		return strings.EqualFold(name, field[len(field)-1]) || strings.EqualFold(name, strings.TrimPrefix(field.String(), "json."))
	})
}

// settles reports whether a flag says what the field means for this kind of doubt.
func (m *Mapping) settles(kind DoubtKind, field decode.Path) bool {
	amount := m.programs["amount"]
	switch {
	case m.ignores(field):
		return true
	case kind == Direction:
		return reads(amount, field)
	case kind == Status:
		return reads(m.where, field) || reads(amount, field)
	case kind == Change: // an amount that takes the row before the change into account needs no word for the change
		return reads(m.where, field) || reads(amount, field) || reads(amount, decode.Path{"json", "before"})
	case kind == OtherID:
		return m.spec.Map["id"] == "nil" || reads(m.programs["id"], field)
	case kind == OtherCurrency:
		return m.spec.Map["currency"] == "nil" || reads(m.programs["currency"], field) || reads(m.programs["name"], field)
	}
	return false
}

func reads(program *expression.Program, field decode.Path) bool {
	return program != nil && slices.ContainsFunc(program.Fields, func(p decode.Path) bool { return slices.Equal(p, field) })
}

// amountObjects lists the objects below the top level from which the amount is read.
func (m *Mapping) amountObjects() (objects []decode.Path) {
	if amount := m.programs["amount"]; amount != nil {
		for _, field := range amount.Fields {
			if len(field) > 2 && field[0] == "json" {
				objects = append(objects, field[:len(field)-1])
			}
		}
	}
	slices.SortFunc(objects, slices.Compare)
	return slices.CompactFunc(objects, slices.Equal)
}
