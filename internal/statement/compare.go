package statement

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"

	"bankbalance/internal/statement/format"
)

// A mark is what is kept of a row to compare it with those of other files.
type mark struct {
	key         uint64 // a hash of its account, day and amount; or, to compare ids, of its account and id
	id          uint64 // a hash of its id; or, to compare ids, of its time and amount
	description uint32
	file, line  int32
	own         bool // its id is in a column
}

// A clash is two rows of different files that would count once though they may be two payments, or twice though they may be one.
type clash struct {
	files [2]*File
	marks [2]mark
	kind  clashKind
	apart bool // no other row is in both files
}

type clashKind int

const (
	reusedID clashKind = iota // one id of the file's own, with two amounts or times
	splitDay                  // one id that was made here, with two descriptions
	otherIDs                  // one day and amount, with two ids
)

// compare finds the first clash between any two of the files.
func (files Files) compare() *clash {
	if len(files) < 2 {
		return nil
	}
	var byID, byDay []mark
	for i := range files {
		byID, byDay = files.mark(i, byID, byDay)
	}
	var found *clash
	eachPair(byID, func(a, b []mark) {
		if found == nil && a[0].id != b[0].id {
			found = &clash{marks: [2]mark{a[0], b[0]}, kind: reusedID}
		}
	})
	shared := map[[2]int32]bool{}
	var clashes []*clash
	eachPair(byDay, func(a, b []mark) {
		pair := [2]int32{a[0].file, b[0].file}
		c, sharesID := files.compareDay(a, b)
		shared[pair] = shared[pair] || sharesID && c == nil
		if c != nil {
			clashes = append(clashes, c)
		}
	})
	slices.SortFunc(clashes, func(a, b *clash) int {
		return cmp.Or(int(a.marks[1].file-b.marks[1].file), int(a.marks[1].line-b.marks[1].line))
	})
	for _, c := range clashes {
		c.apart = !shared[[2]int32{c.marks[0].file, c.marks[1].file}]
		// Files that share some of their own ids show that the ids last.
		if found == nil && (c.apart || !c.marks[0].own || !c.marks[1].own) {
			found = c
		}
	}
	if found != nil {
		found.files = [2]*File{files[found.marks[0].file], files[found.marks[1].file]}
	}
	return found
}

// mark appends the rows of a file that have ids of their own, and those that another file may have too.
func (files Files) mark(i int, byID, byDay []mark) (_, _ []mark) {
	const day = 48 * 60 * 60 * 1000 // from the first time zone to the last
	f := files[i]
	others := slices.DeleteFunc(slices.Clone(files), func(other *File) bool {
		alike := f.descriptions == nil && other.Plan.Layout() == f.Plan.Layout()
		return other == f || alike || other.First > f.Last+day || other.Last < f.First-day
	})
	if len(others) == 0 && f.OwnIDs == 0 {
		return byID, byDay
	}
	n := 0
	var text []byte
	for e := range f.entries {
		m := mark{file: int32(i), line: int32(e.Line), description: e.Description, own: len(e.ID) > 0}
		if m.own {
			text = append(append(append(text[:0], e.Account...), 0), e.ID...)
			m.key = hash(text)
			m.id = hash(e.Amount.Append(binary.AppendVarint(text[:0], int64(e.Time))))
			byID = append(byID, m)
		}
		if slices.ContainsFunc(others, func(other *File) bool { return e.Time >= other.First-day && e.Time <= other.Last+day }) {
			text = binary.BigEndian.AppendUint32(append(text[:0], e.Account...), uint32(e.Day))
			m.key = hash(e.Amount.Append(text))
			m.id = hash(f.appendID(text[:0], e, n))
			byDay = append(byDay, m)
		}
		n++
	}
	return byID, byDay
}

// eachPair calls visit with the marks of one key, for every two files that have it.
func eachPair(marks []mark, visit func(a, b []mark)) {
	slices.SortFunc(marks, func(a, b mark) int { return cmp.Or(cmp.Compare(a.key, b.key), int(a.file-b.file), int(a.line-b.line)) })
	var groups [][]mark
	for start, end := 0, 1; start < len(marks); end++ {
		if end < len(marks) && marks[end].key == marks[start].key && marks[end].file == marks[start].file {
			continue
		}
		if len(groups) > 0 && groups[0][0].key != marks[start].key {
			groups = groups[:0]
		}
		for _, earlier := range groups {
			visit(earlier, marks[start:end])
		}
		groups, start = append(groups, marks[start:end]), end
	}
}

// compareDay compares two files' rows of one account, day and amount.
func (files Files) compareDay(a, b []mark) (c *clash, sharesID bool) {
	ids, descriptions := map[uint64]bool{}, map[uint32]int{}
	for _, m := range a {
		ids[m.id] = true
		descriptions[m.description]++
	}
	sharedDescriptions := 0
	for _, m := range b {
		sharesID = sharesID || ids[m.id]
		if descriptions[m.description] > 0 {
			descriptions[m.description]--
			sharedDescriptions++
		}
	}
	sameLayout := files[a[0].file].Plan.Layout() == files[b[0].file].Plan.Layout()
	c = &clash{marks: [2]mark{a[0], b[0]}, kind: otherIDs}
	switch {
	case sharesID && sameLayout && !a[0].own && sharedDescriptions < min(len(a), len(b)):
		c.kind = splitDay
	case sharesID, sameLayout && (!a[0].own && !b[0].own || sharedDescriptions == 0):
		return nil, sharesID
	}
	return c, sharesID
}

// advise words the refusal. settles reports whether the files have no clash in that format.
func (c *clash) advise(settles func(format.Format) bool) error {
	rows := fmt.Sprintf("%s: line %d and %s: line %d", c.files[0].Path, c.marks[0].line, c.files[1].Path, c.marks[1].line)
	if c.kind == splitDay {
		remedy := "export both again with whole days"
		if c.apart {
			remedy += fmt.Sprintf(", or send the second file alone, with --source %q", filepath.Base(c.files[1].Path))
		}
		return fmt.Errorf("%s have the same date and amount but differ otherwise, and would count as one. If they are two payments, "+
			"the exports split a day: %s. If they are one, send each file by itself", rows, remedy)
	}
	remedy := "export both in the same way"
	noIDs := format.Columns{format.IDRole: ""}
	for _, f := range []format.Format{{Columns: noIDs}, {DayIDs: true}, {Columns: noIDs, DayIDs: true}} {
		if settles(f) {
			remedy = "pass " + f.Flags()
			break
		}
	}
	if c.kind == reusedID {
		return fmt.Errorf("%s have one id, but differ in amount or time; if each export numbers its rows anew, %s", rows, remedy)
	}
	return fmt.Errorf("%s have the same day and amount but different ids, and would both count. "+
		"If they are one payment, %s; if they are two, send each file by itself", rows, remedy)
}
