package backup

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"bankbalance/internal/kafka"
	"bankbalance/internal/snapshot"
	"bankbalance/internal/stream/layout"
	"bankbalance/internal/testkit"
)

// A new field may hold state. Decide what firstPositions does with it, and what a cut needs of it, and then list it here.
func TestEveryFieldOfAPositionHasBeenThoughtOf(t *testing.T) {
	carried := "Job Settings Mappings Horizon Marked Import"
	madeAnew := "Format Tasks Inputs Output Repartition Sources Links OutputEnd OutputChecked Writers JournalEnd Millis"
	ofTheOldTopics := "Strays Lost Unclaimed AdoptedEnd Swept Migrating DeadLetters Deletions Declined"
	known := strings.Fields(carried + " " + madeAnew + " " + ofTheOldTopics)
	for field := range reflect.TypeFor[layout.Position]().Fields() {
		if !slices.Contains(known, field.Name) {
			t.Errorf("an import would lose Position.%s", field.Name)
		}
	}
}

func TestStateOfAnUnknownKindIsRefusedBeforeAnythingIsMade(t *testing.T) {
	state := func(key string) snapshot.Item {
		return snapshot.Item{Kind: snapshot.State, Key: []byte(key), Value: []byte("?")}
	}
	for _, c := range []struct {
		job  string
		item snapshot.Item
		want string
	}{
		{"balance", state("x"), "does not know"},
		{"balance", state("s?A"), "does not know"},
		{"balance", state("sw\x09A"), "does not know"},
		{"balance", state("j1234"), "unreadable page"},
		{"count", state("slA"), "does not know"},
		{"balance", snapshot.Item{Kind: snapshot.Transit, Record: state("A").Record}, "does not know"},
		{"filter", snapshot.Item{Kind: snapshot.Row, Record: state("A").Record}, "does not know"},
		{"median", state("slA"), "knows no"},
	} {
		path := filepath.Join(t.TempDir(), "snapshot")
		position := &layout.Position{Format: layout.Format, Job: c.job, Tasks: 1, Inputs: []layout.TopicID{{Name: "in"}}, Output: layout.TopicID{Name: "out"}}
		header := snapshot.Header{Group: "g", Positions: []*layout.Position{position}}
		testkit.Must(t, snapshot.Write(path, header, func(add func(*snapshot.Item) error) error { return add(&c.item) }))
		file, err := snapshot.Open(path)
		testkit.Must(t, err)
		_, err = Import(kafka.Connect(t.Context(), kafka.Config{}), file, ImportOptions{}) // it knows no broker
		file.Close()
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q of a %s job: got %v, want %q", c.item.Key, c.job, err, c.want)
		}
	}
}
