package layout

import (
	"bankbalance/internal/journal"
	"bankbalance/internal/kafka"
)

// ImportTopic names the topic that keeps the snapshot from which a group's job was made. An import creates it before any other.
func ImportTopic(group string) string { return group + "-import" }

// An Import says how a job was made from a snapshot.
type Import struct {
	// Of tells what is imported from anything else, so that an import that broke off is finished only with the same.
	Of string `json:"of"`
	// Unfinished marks the position that an import writes first. No job runs from it.
	Unfinished bool `json:"unfinished,omitzero"`
	// CopyFrom and CopyTo are the offsets between which the import topic has the snapshot.
	CopyFrom int64 `json:"copy_from,omitzero"`
	CopyTo   int64 `json:"copy_to,omitzero"`
	// TransitEnd is the offset below which the task's repartition partition holds what was in transit. The task takes
	// that before any input, and without a watermark: it has come from other tasks, and perhaps from another input.
	TransitEnd int64 `json:"transit_end,omitzero"`
	// JournalEnd is the address after the last entry that was imported.
	JournalEnd journal.Address `json:"journal_end,omitzero"`
	// OtherOffsets says that the job did not go on from the snapshot's own offsets.
	OtherOffsets bool `json:"other_offsets,omitzero"`
	// RenamedMillis is when a job before this one last began to read accounts or ids in another way.
	RenamedMillis int64 `json:"renamed_millis,omitzero"`
}

// NoPartition is the origin of an imported stray if the job has OtherOffsets.
const NoPartition = -1

const importAgain = "Run `balancer import` again. To start from nothing instead, use another --group"

// checkImport halts where an import has begun, and has not left a position. The job would start without what was imported.
func (l *Layout) checkImport(client *kafka.Client) error {
	if l.Import.Name != "" {
		return nil
	}
	found, err := client.Topics(ImportTopic(l.Group))
	if err != nil || len(found) == 0 {
		return err
	}
	if l.State.Partitions > 0 {
		if started, err := l.Started(client); started || err != nil {
			return err
		}
	}
	return Halted(importAgain, "the group %s has the topic %s, but no position: its import has not finished, or its state was deleted", l.Group, ImportTopic(l.Group))
}

// PrepareImport is Prepare for an import.
func (l *Layout) PrepareImport(client *kafka.Client, partitions int32) error {
	l.Import.Name = ImportTopic(l.Group)
	return l.Prepare(client, partitions)
}
