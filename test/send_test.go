package test

import (
	"os"
	"path/filepath"
	"testing"

	"bankbalance/internal/testkit"
)

func TestSendWaitsForTheBalancerAndComparesBalances(t *testing.T) {
	j := newJob(t)
	i := j.start().awaitReady()
	j.Send(j.in, testkit.To(j.awayFromA(), deposit("A", 1))) // the wait covers strays too
	send := func(rows string, flags ...string) *testkit.Process {
		path := filepath.Join(t.TempDir(), "statement.csv")
		testkit.Must(t, os.WriteFile(path, []byte("Date,Description,Amount,Balance\n"+rows), 0o600))
		return testkit.Run(t, "producer", append([]string{
			"send", "--bootstrap-server", j.Addr, "--topic", j.in, "--balancer", i.listen, "--account", "a/b", path,
		}, flags...)...)
	}
	const (
		march = "2024-03-14,Salary,900.00,1000.00\n2024-03-15,Coffee,-3.50,996.50\n"
		april = "2024-04-02,Books,-6.50,990.00\n"
		may   = "2024-05-02,Fuel,-40.00,950.00\n"
	)
	send(march).WantExit(0, "2 new, 0 known, 0 refused", "a gap of 100", "no opening balance")
	send(march, "--opening").WantExit(0, "1 new, 2 known", "the balance is 996.5, as")
	send(march, "--opening").WantExit(0, "0 new, 3 known", "the balance is 996.5, as")
	send(may, "--opening").WantExit(1, "oldest statement only", "Nothing was sent")
	send(may).WantExit(0, "1 new", "a gap of -6.5", "missing between 2024-03-15 and 2024-05-02")
	send(april+may).WantExit(0, "1 new, 1 known", "the balance is 950, as")
	send(march).WantExit(0, "0 new, 2 known", "later transactions, up to 2024-05-02")
	// An export that splits a day gives another payment the id of the last.
	send("2024-05-02,Toll,-40.00,910.00\n").WantExit(1, "0 new, 0 known, 1 refused", "1 id_conflict", "a gap of -40")
	send(march, "--topic", "other").WantExit(1, `not "other"`, "Nothing was sent")
}
