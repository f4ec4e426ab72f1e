package statement

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"bankbalance/internal/ledger"
)

func TestFilesOfOneCommand(t *testing.T) {
	const plain, withIDs, batch = "Date,Description,Amount\n", "ID,Date,Description,Amount\n", "name,amount,time,id\n"
	const coffee, tram, tea = "2024-03-15,Coffee,-3.5\n", "2024-03-15,Tram,-3.5\n", "2024-03-15,Tea,-3.5\n"
	const fuel = "2024-03-14,Fuel,-48\n"
	const ofx = "<OFX><STMTRS><STMTTRN><DTPOSTED>20240315220000[-5:EST]<TRNAMT>-3.50<FITID>A1</STMTTRN></STMTRS></OFX>"
	for name, c := range map[string]struct{ first, second, refusal string }{
		"a day that has grown, in another order":    {plain + coffee, plain + tram + coffee, ""},
		"a split day":                               {plain + coffee, plain + tram, `--source "1.csv"`},
		"a split day in files that share a payment": {plain + fuel + coffee, plain + fuel + tram, "whole days. If they are one"},
		"each has a payment that the other lacks":   {plain + coffee + tea, plain + tea + tram, "split a day"},
		"a late hour in OFX, and its day in CSV":    {plain + coffee, ofx, "pass --columns id= --day-ids"},
		"ids that last":                             {withIDs + "A," + fuel + "B," + coffee, withIDs + "A," + fuel + "C," + coffee, ""},
		"other payments with ids of their own":      {withIDs + "A," + coffee, withIDs + "B," + tram, ""},
		"one id for two payments":                   {withIDs + "A," + fuel, withIDs + "A," + tram, "have one id"},
		"equal rows of a batch with their own ids":  {batch + "a,1,2024-03-15,x\n", batch + "a,1,2024-03-15,y\n", ""},
	} {
		var paths []string
		for i, content := range []string{c.first, c.second} {
			paths = append(paths, filepath.Join(t.TempDir(), fmt.Sprint(i, ".csv")))
			must(t, os.WriteFile(paths[i], []byte(content), 0o600))
		}
		files, err := Check(t.Context(), paths, Options{Account: "main"})
		files.Close()
		if (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("%s: got %v, want %q", name, err, c.refusal)
		}
	}
}

// Otherwise the balancer would take a later export's rows for other payments than those that it knows.
func TestAnIDKeepsItsDescriptionAsAnExportGrowsAtTheTop(t *testing.T) {
	const header, older = "Date,Description,Amount\n", "2024-03-15,Coffee,-3.5\n2024-03-14,Fuel,-48\n"
	digests := map[string]uint32{}
	for _, content := range []string{header + older, header + "2024-03-15,Tram,-3.5\n" + older} {
		file, err := checkText(content, Options{Account: "main"})
		must(t, err)
		must(t, file.Each(func(tx *ledger.Transaction) error {
			if known, seen := digests[string(tx.ID)]; tx.Description == 0 || seen && known != tx.Description {
				t.Errorf("%s had the digest %d, and now has %d", tx.ID, known, tx.Description)
			}
			digests[string(tx.ID)] = tx.Description
			return nil
		}))
	}
}
