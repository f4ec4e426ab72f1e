package inspect

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"bankbalance/internal/cli"
)

// WriteTable writes the table of kafka-consumer-groups --describe, with the column NOTE if a partition has one.
func (s Status) WriteTable(out io.Writer) error {
	rows := [][]string{{"GROUP", "TOPIC", "PARTITION", "CURRENT-OFFSET", "LOG-END-OFFSET", "LAG", "CONSUMER-ID", "HOST", "CLIENT-ID"}}
	for _, p := range s.Partitions {
		row := []string{
			s.Group, p.Topic, strconv.Itoa(int(p.Partition)), number(p.CurrentOffset), number(&p.LogEndOffset), number(p.Lag),
			p.ConsumerID, p.Host, p.ClientID,
		}
		if note := p.note(); note != "" {
			rows[0], row = append(rows[0][:len(row)], "NOTE"), append(row, note)
		}
		rows = append(rows, row)
	}
	for _, m := range s.Members {
		if !slices.ContainsFunc(s.Partitions, func(p PartitionStatus) bool { return p.Member == m }) {
			rows = append(rows, []string{s.Group, "", "", "", "", "", m.ConsumerID, m.Host, m.ClientID})
		}
	}
	return writeTable(out, rows)
}

func (p PartitionStatus) note() string {
	var notes []string
	if p.Blocked {
		notes = append(notes, fmt.Sprintf("blocked by an open transaction at offset %d", p.StableEndOffset))
	}
	if p.CurrentOffset != nil && *p.CurrentOffset < p.LogStartOffset {
		notes = append(notes, fmt.Sprintf("%d offsets were deleted unread", p.LogStartOffset-*p.CurrentOffset))
	}
	return strings.Join(notes, "; ")
}

func number(n *int64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatInt(*n, 10)
}

// writeTable aligns rows under the first. An empty or missing cell shows as "-".
func writeTable(out io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(rows[0]))
		copy(cells, row)
		for i, cell := range cells {
			cells[i] = cmp.Or(cli.Escape(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	return table.Flush()
}
