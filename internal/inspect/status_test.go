package inspect

import "testing"

// Scripts wait for a lag of 0, so it must not stand for "not begun".
func TestTotalLagIsUnknownUntilTheGroupHasCommitted(t *testing.T) {
	behind := PartitionStatus{Lag: new(int64(2)), LogEndOffset: 5}
	empty, unread := PartitionStatus{LogStartOffset: 5, LogEndOffset: 5}, PartitionStatus{LogEndOffset: 5}
	for name, c := range map[string]struct {
		partitions []PartitionStatus
		want       string
	}{
		"no partitions":       {nil, ""},
		"an empty partition":  {[]PartitionStatus{behind, empty, behind}, "4"},
		"an unread partition": {[]PartitionStatus{behind, unread}, ""},
	} {
		if got := number(totalLag(c.partitions)); got != c.want {
			t.Errorf("%s: the lag is %q, want %q", name, got, c.want)
		}
	}
}
