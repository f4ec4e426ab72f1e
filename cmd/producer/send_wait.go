package main

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"bankbalance/internal/cli"
	"bankbalance/internal/ledger"
)

// A waitingSink notes each record that has an id, for --wait.
type waitingSink struct {
	sink
	parser ledger.Parser
	sent   []ledger.Transaction
}

func (w *waitingSink) Send(ctx context.Context, key, value []byte) error {
	tx, err := w.parser.Parse(key, value)
	if err == nil && len(tx.ID) == 0 {
		err = errors.New("--wait finds a record by its id, and this one has none")
	}
	if err != nil {
		return err
	}
	tx.Account = bytes.Clone(key)
	tx.Own(nil)
	w.sent = append(w.sent, tx)
	return w.sink.Send(ctx, key, value)
}

// notCounted is the error for so many records that were declined, returned or dead.
type notCounted int64

func (n notCounted) Error() string { return counted(int64(n), "record") + " did not count" }

// ExitCode tells an answer of no from a failure to send.
func (notCounted) ExitCode() int { return 5 }

// sendAndWait sends, and then prints the outcome of each record.
func (c *sendCommand) sendAndWait(ctx context.Context) error {
	w, err := c.startWatch(ctx, c.Wait, nil)
	if err != nil {
		return unsent(ctx, fmt.Errorf("--wait: %w", err))
	}
	defer w.client.Close()
	c.waiting = &waitingSink{}
	if err := c.send(ctx); err != nil {
		return err
	}
	// Until the job has read the records, an id could show what an earlier record made of it.
	_, err = w.look(ctx)
	var refused notCounted
	for i := 0; i < len(c.waiting.sent) && err == nil; i++ {
		tx := &c.waiting.sent[i]
		var outcome string
		if outcome, err = w.api.outcome(ctx, tx); err == nil {
			fmt.Printf("%s\t%s\t%s\n", cli.Escape(string(tx.Account)), cli.Escape(string(tx.ID)), cli.Escape(outcome))
		}
		if outcome != "counted" {
			refused++
		}
	}
	switch {
	case err != nil: // not wrapped, so that a signal is no clean stop
		return fmt.Errorf("the records are sent, but --wait could not tell what became of them: %s. Sending them again is safe", err.Error())
	case refused > 0:
		return refused
	}
	return nil
}

// An entryAnswer is what the balancer knows under an id.
type entryAnswer struct {
	Outcome   string         `json:"outcome"`
	Reason    string         `json:"reason"`
	Command   string         `json:"command"`
	To        string         `json:"to"`
	Of        string         `json:"of"`
	Amount    jsontext.Value `json:"amount"`
	Requested jsontext.Value `json:"requested"`
}

// isAbout reports false if another transaction has used the id.
func (e *entryAnswer) isAbout(tx *ledger.Transaction) bool {
	text := e.Requested
	if e.Command == "" {
		text = e.Amount
	}
	amount, _ := ledger.ParseAmount(text) // none is 0, as in a transaction
	return e.Command == tx.Command.String() && e.To == string(tx.To) && e.Of == string(tx.Of) && amount.Cmp(tx.Amount) == 0
}

// outcome returns what became of a record that the job has read, and why. It waits for a transfer to arrive or return.
func (b balancerAPI) outcome(ctx context.Context, tx *ledger.Transaction) (string, error) {
	path := "/v1/accounts/-/transactions/-?" + url.Values{"name": {string(tx.Account)}, "id": {string(tx.ID)}}.Encode()
	for start := time.Now(); ; time.Sleep(20 * time.Millisecond) {
		var e entryAnswer
		found, err := b.get(ctx, path, &e)
		switch {
		case err == nil && !found:
			return "", fmt.Errorf("the balancer has read %.60q of %.60q, but knows nothing under that id; see its mapping", tx.ID, tx.Account)
		case err == nil && e.Outcome != "dead" && !e.isAbout(tx):
			return "dead " + string(ledger.IDConflict), nil
		case err == nil && e.Outcome == "in_transit":
			err = fmt.Errorf("the transfer %.60q is still in transit", tx.ID)
		case err == nil:
			return strings.TrimSpace(e.Outcome + " " + e.Reason), nil
		case !errors.Is(err, errNotNow):
			return "", err
		}
		if time.Since(start) > balancerPatience {
			return "", err
		}
	}
}
