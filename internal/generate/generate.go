// Package generate makes random bank transactions at a steady rate.
package generate

import (
	"context"
	"math/rand/v2"
	"time"

	"bankbalance/internal/ledger"
)

// DefaultRate is one record every 100 ms.
const DefaultRate = 10

// maxCatchUp bounds the burst that follows a stall, such as an outage of the broker.
const maxCatchUp = time.Second

// A Sender takes a record, and must copy what it keeps of it.
type Sender interface {
	Send(ctx context.Context, key, value []byte) error
}

// A Plan says what to generate.
type Plan struct {
	Accounts Accounts
	Rate     float64 // records a second; 0 is unlimited
	Count    int64   // 0 is unlimited
	Seed     uint64  // the same seed gives the same amounts
	Commands float64 // the share of records, from 0 to 1, that are commands
}

// Run sends a whole amount from 0 to 99 and the present time to each account in turn, or now and then a command.
// It returns nil at the plan's count, and ctx's error if that ends first.
func Run(ctx context.Context, plan Plan, to Sender) error {
	random := rand.New(rand.NewPCG(plan.Seed, 0))
	pace := pacer{rate: plan.Rate, start: time.Now()}
	teller := newTeller(plan.Accounts, random)
	var transaction ledger.Transaction
	var name, value []byte
	for n := int64(0); plan.Count == 0 || n < plan.Count; n++ {
		if err := pace.wait(ctx); err != nil {
			return err
		}
		if plan.Commands > 0 && random.Float64() < plan.Commands {
			transaction = teller.command(n)
		} else {
			name = plan.Accounts.appendName(name[:0], n)
			transaction = ledger.Transaction{Account: name, Amount: ledger.WholeAmount(random.Int64N(100))}
		}
		transaction.Time = ledger.Time(time.Now().UnixMilli())
		value = transaction.AppendJSON(value[:0])
		if err := to.Send(ctx, transaction.Account, value); err != nil {
			return err
		}
	}
	return nil
}

// A pacer lets event n happen n/rate seconds after the start, so that late timers do not lower the rate.
type pacer struct {
	rate   float64
	start  time.Time
	events float64
}

func (p *pacer) wait(ctx context.Context) error {
	if p.rate == 0 {
		return ctx.Err()
	}
	early := time.Duration(p.events/p.rate*float64(time.Second)) - time.Since(p.start)
	p.events++
	if early < -maxCatchUp {
		p.start, p.events = time.Now(), 1
	}
	if early > 0 {
		select {
		case <-time.After(early):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
