package job

import (
	"errors"

	"bankbalance/internal/decode"
	"bankbalance/internal/job/expression"
	"bankbalance/internal/ledger"
	"bankbalance/internal/stream/jobapi"
)

// SumOptions set up the sum job.
type SumOptions struct {
	From, To string
	// By gives a record's group, and Of the number that it adds.
	By, Of   string
	Registry *decode.Registry
}

// Sum keeps each group's exact sum.
func Sum(o SumOptions) (jobapi.Job, error) {
	by, byErr := compile("--by", o.By, expression.Scope{})
	of, ofErr := compile("--of", o.Of, expression.Scope{})
	return jobapi.Job{
		Name: "sum", Inputs: []string{o.From}, Output: o.To,
		Settings: []jobapi.Setting{expressionSetting("by", o.By), expressionSetting("of", o.Of)},
		NewRows:  func() jobapi.Rows { return sumRows{} },
		Steps: jobapi.Keyed(func() jobapi.Processor[number] {
			return &summer{by: newText("--by", by), of: of.Runner(), record: decode.NewRecord(o.Registry)}
		}),
	}, errors.Join(byErr, ofErr)
}

// A number is both the job's message and its row.
type number struct{ amount ledger.Amount }

func (n *number) Pack(dst []byte) []byte       { return n.amount.Pack(dst) }
func (n *number) AppendJSON(dst []byte) []byte { return n.amount.Append(dst) }

func (n *number) Unpack(packed []byte) (err error) {
	n.amount, _, err = ledger.UnpackAmount(packed)
	return err
}

type summer struct {
	by     *text
	of     *expression.Runner
	record *decode.Record
	sum    number
}

func (s *summer) Read(r *jobapi.Record, term *number) ([]byte, error) {
	value, err := s.of.Value(reset(s.record, r))
	switch {
	case err != nil:
		return nil, failed("--of", err)
	case value.Kind != decode.Number && value.Kind != decode.String:
		return nil, jobapi.Reject(string(ledger.BadAmount), "--of: the result is %s, not a number", value.Kind)
	}
	if term.amount, err = ledger.ParseAmount(value.Text); err != nil {
		return nil, jobapi.Reject(string(ledger.BadAmount), "--of: %v", err)
	}
	return groupOf(s.by, s.record)
}

func (s *summer) Apply(scope jobapi.Scope, term *number) (_ jobapi.Outcome, err error) {
	s.sum = number{}
	if row := scope.Row(); row != nil {
		err = s.sum.Unpack(row)
	}
	s.sum.amount = s.sum.amount.Add(term.amount)
	scope.SetRow(&s.sum)
	return jobapi.Counted, err
}

type sumRows struct{}

func (sumRows) Render(dst, row []byte) ([]byte, error) {
	var sum number
	err := sum.Unpack(row)
	return sum.AppendJSON(dst), err
}

func (sumRows) Load(dst, published []byte) ([]byte, error) {
	sum, err := ledger.ParseSum(published)
	return sum.Pack(dst), err
}
