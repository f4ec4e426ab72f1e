package backup

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"bankbalance/internal/kafka"
	"bankbalance/internal/ledger"
	"bankbalance/internal/snapshot"
	"bankbalance/internal/statement/opening"
	"bankbalance/internal/stream/layout"
)

// An Opening is the state of a balance job that has counted nothing yet.
type Opening struct {
	// Accounts visits the accounts, and each has the time AsOf.
	Accounts func(visit func(opening.Account) error) error
	AsOf     ledger.Time
}

// ImportOpening is Import for opening balances, of which it first makes a snapshot. The options need all names, and a Start.
func ImportOpening(client *kafka.Client, balances Opening, o ImportOptions) (Summary, error) {
	i := &importer{ImportOptions: o, client: client, progress: startProgress("importing")}
	defer i.progress.stop()
	folder, err := os.MkdirTemp("", "balancer-import-")
	if err != nil {
		return Summary{}, err
	}
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "opening")
	if err := i.writeOpening(path, balances); err != nil {
		return Summary{}, err
	}
	if i.file, err = snapshot.Open(path); err != nil {
		return Summary{}, err
	}
	defer i.file.Close()
	_ = os.RemoveAll(folder) // so that not even a kill leaves it behind, where the system allows that
	return i.run()
}

// writeOpening knows an import by its accounts' names: another try then overwrites every row of the one before.
func (i *importer) writeOpening(path string, balances Opening) error {
	draft, err := snapshot.NewDraft(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer draft.Close()
	// While they are sorted, a key is a name, a zero byte and the line, so that the rows of one account are kept and come together.
	const lineBytes = 8
	item := snapshot.Item{Kind: snapshot.Row}
	i.progress.begin("reading the balances", 0)
	err = balances.Accounts(func(a opening.Account) error {
		row := ledger.Balance{Sum: a.Balance, Time: balances.AsOf, Currency: []byte(a.Currency)}
		item.Key = binary.BigEndian.AppendUint64(append(append(item.Key[:0], a.Name...), 0), uint64(a.Line))
		item.Value = row.AppendJSON(item.Value[:0])
		return cmp.Or(draft.Add(&item), i.progress.advance(i.client, 1))
	})
	if err != nil {
		return err
	}
	position := &layout.Position{Format: layout.Format, Job: "balance", Tasks: 1, Inputs: make([]layout.TopicID, 1)}
	names, last := sha256.New(), []byte(nil)
	err = snapshot.Write(path, snapshot.Header{Taken: time.Now().UTC(), Positions: []*layout.Position{position}}, func(add func(*snapshot.Item) error) error {
		return draft.Each(func(item *snapshot.Item) error {
			end := len(item.Key) - lineBytes
			if bytes.Equal(item.Key[:end], last) {
				return fmt.Errorf("line %d: the account %.80q has a balance further up too", binary.BigEndian.Uint64(item.Key[end:]), item.Key[:end-1])
			}
			last, item.Key = append(last[:0], item.Key[:end]...), item.Key[:end-1]
			names.Write(last)
			return add(item)
		})
	})
	if err == nil && last == nil {
		err = errors.New("the file has no balances")
	}
	i.of = hex.EncodeToString(names.Sum(nil))
	return err
}
