package table

import (
	"archive/zip"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"
)

// maxUnpacked bounds a workbook's parts together. archive/zip holds each to the size that it declares.
const maxUnpacked = 256 << 20

// maxElementBytes bounds what is decoded at once: a row, or a list of all the styles.
const maxElementBytes = 4 << 20

const maxDepth = 100

// A workbook is an .xlsx file. It is read with encoding/xml because excelize's row reader
// does not tell the number 1.234 from the text, and ends silently at damaged XML.
type workbook struct {
	parts      map[string]*zip.File
	strings    []string
	dateStyles map[int]bool
	index      struct {
		Properties struct {
			Date1904 bool `xml:"date1904,attr"`
		} `xml:"workbookPr"`
		Sheets []struct {
			Name  string `xml:"name,attr"`
			State string `xml:"state,attr"`
			Link  string `xml:"id,attr"`
		} `xml:"sheets>sheet"`
	}
	links map[string]string // from a relationship's id, or the last word of its type, to a part
}

// openWorkbook returns the sheet with the given name or, without one, every visible sheet.
func openWorkbook(file *io.SectionReader, name string) ([]*Table, error) {
	book, err := readWorkbook(file)
	if err != nil {
		return nil, fmt.Errorf("cannot read the workbook: %w", err)
	}
	var tables []*Table
	var names []string
	for _, sheet := range book.index.Sheets {
		names = append(names, sheet.Name)
		if visible := sheet.State == "" || sheet.State == "visible"; !strings.EqualFold(sheet.Name, name) && (name != "" || !visible) {
			continue
		}
		cells, err := book.readSheet(book.links[sheet.Link])
		if err != nil {
			return nil, fmt.Errorf("cannot read sheet %q: %w", sheet.Name, err)
		}
		t := &Table{Rows: cells.scan, Sheet: sheet.Name}
		if book.index.Properties.Date1904 {
			t.DayZero = time.Date(1904, time.January, 1, 0, 0, 0, 0, time.UTC)
		}
		tables = append(tables, t)
	}
	if len(tables) == 0 {
		return nil, fmt.Errorf("name one of the sheets %q with --sheet", names)
	}
	return tables, nil
}

func readWorkbook(file *io.SectionReader) (*workbook, error) {
	archive, err := zip.NewReader(file, file.Size())
	if err != nil {
		return nil, err
	}
	book := &workbook{parts: map[string]*zip.File{}, links: map[string]string{}, dateStyles: map[int]bool{}}
	room := uint64(maxUnpacked)
	for _, part := range archive.File {
		if part.UncompressedSize64 > room {
			return nil, fmt.Errorf("it unpacks to more than the limit of %d MB; save it as CSV", maxUnpacked>>20)
		}
		room -= part.UncompressedSize64
		book.parts[strings.ToLower(strings.ReplaceAll(part.Name, `\`, "/"))] = part
	}
	if err := eachElement(book, "xl/workbook.xml", &book.index, func() error { return nil }, "workbook"); err != nil {
		return nil, err
	}
	if err := book.readLinks(); err != nil {
		return nil, err
	}
	if err := book.readStyles(); err != nil {
		return nil, err
	}
	return book, book.readStrings()
}

func (w *workbook) readLinks() error {
	var link struct {
		ID     string `xml:"Id,attr"`
		Type   string `xml:"Type,attr"`
		Target string `xml:"Target,attr"`
	}
	return eachElement(w, "xl/_rels/workbook.xml.rels", &link, func() error {
		part, absolute := strings.CutPrefix(link.Target, "/")
		if !absolute {
			part = path.Join("xl", part)
		}
		w.links[link.ID], w.links[path.Base(link.Type)] = part, part
		return nil
	}, "Relationship")
}

// dateFormat matches a number format with a day or a year outside quotes, brackets and escapes.
var dateFormat = regexp.MustCompile(`^("[^"]*"|\[[^\]]*\]|\\.|[^"\[\\])*[dyDY]`)

// readStyles finds the styles that show dates. Nothing else tells a column of dates that has no header.
func (w *workbook) readStyles() error {
	part, styled := w.links["styles"]
	if !styled {
		return nil
	}
	type format struct {
		ID   int    `xml:"numFmtId,attr"`
		Code string `xml:"formatCode,attr"`
	}
	custom := map[int]bool{}
	var list struct {
		XMLName xml.Name
		Formats []format `xml:",any"`
	}
	return eachElement(w, part, &list, func() error {
		for i, f := range list.Formats {
			if list.XMLName.Local == "numFmts" {
				custom[f.ID] = dateFormat.MatchString(f.Code)
			} else if custom[f.ID] || (f.ID >= 14 && f.ID <= 17) || f.ID == 22 || (f.ID >= 27 && f.ID <= 31) {
				w.dateStyles[i] = true
			}
		}
		return nil
	}, "numFmts", "cellXfs")
}

// richText is a string, whole or in runs of one style each.
type richText struct {
	Text string   `xml:"t"`
	Runs []string `xml:"r>t"`
}

func (t *richText) String() string { return t.Text + strings.Join(t.Runs, "") }

func (w *workbook) readStrings() error {
	part, shared := w.links["sharedStrings"]
	if !shared {
		return nil
	}
	var item richText
	return eachElement(w, part, &item, func() error {
		w.strings = append(w.strings, item.String())
		return nil
	}, "si")
}

// eachElement decodes every element with one of those names in a part into value, and calls visit after each.
// A part is read once, so that the limit on the unpacked size bounds the work.
func eachElement[T any](w *workbook, part string, value *T, visit func() error, elements ...string) error {
	file, found := w.parts[strings.ToLower(part)]
	if !found {
		return fmt.Errorf("it is not an .xlsx file: it lacks %q", part)
	}
	delete(w.parts, strings.ToLower(part))
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }() // it was only read
	text := &textReader{source: content, limit: maxElementBytes}
	decoder := xml.NewDecoder(text)
	for depth := 0; depth < maxDepth; {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch token := token.(type) {
		case xml.EndElement:
			depth, text.inRow = depth-1, 0
		case xml.StartElement:
			if !slices.Contains(elements, token.Name.Local) {
				depth++
				continue
			}
			*value, text.inRow = *new(T), 0
			if err = decoder.DecodeElement(value, &token); err == nil {
				err = visit()
			}
		}
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("its elements nest more than %d deep", maxDepth)
}
