package statement

import (
	"archive/zip"
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"bankbalance/internal/statement/format"
)

// saveWorkbook has an independent writer save what fill puts on "Sheet1" and elsewhere.
func saveWorkbook(t *testing.T, fill func(*excelize.File)) string {
	book := excelize.NewFile()
	defer book.Close()
	fill(book)
	saved, err := book.WriteToBuffer()
	must(t, err)
	return saved.String()
}

func fillSheet(t *testing.T, book *excelize.File, sheet string, rows ...[]any) {
	_, err := book.NewSheet(sheet)
	must(t, err)
	for i, cells := range rows {
		place, err := excelize.CoordinatesToCellName(2, i+2)
		must(t, err)
		must(t, book.SetSheetRow(sheet, place, &cells))
	}
}

var (
	mainAccount = Options{Account: "main"}
	sheetHeader = []any{"Date", "Amount"}
	march14     = time.Date(2024, time.March, 14, 0, 0, 0, 0, time.UTC)
)

func TestWorkbookNumbersAreTheStoredValues(t *testing.T) {
	for _, date1904 := range []bool{false, true} {
		content := saveWorkbook(t, func(book *excelize.File) {
			must(t, book.SetWorkbookProps(&excelize.WorkbookPropsOptions{Date1904: &date1904}))
			fillSheet(t, book, "Sheet1", []any{"Date", "Amount", "Time"},
				[]any{march14, 1.234}, []any{march14, 0, 0.375}, []any{march14.Add(time.Second), 1e-7},
				[]any{"15.03.2024", "1.234"}, []any{"15.03.2024", "-0,5"})
			must(t, book.SetCellDefault("Sheet1", "C4", "0.7999999999999999"))
			whole, err := book.NewStyle(&excelize.Style{NumFmt: 1})
			must(t, err)
			must(t, book.SetColStyle("Sheet1", "C", whole))
		})
		wantRead(t, content, mainAccount,
			"1.234@2024-03-14 0.8@2024-03-14T09:00:00Z 0.0000001@2024-03-14T00:00:01Z 1234@2024-03-15 -0.5@2024-03-15")
	}
}

func TestWorkbookBalancesAddedInBinary(t *testing.T) {
	content := saveWorkbook(t, func(book *excelize.File) {
		fillSheet(t, book, "Sheet1", []any{"Date", "Amount", "Balance"},
			[]any{march14, 1000.1, 1000.1}, []any{march14, -1000, 0.100000000000023}, []any{march14, -0.1, 2.27318164292e-14})
	})
	wantRead(t, content, mainAccount, "1000.1@2024-03-14 -1000@2024-03-14 -0.1@2024-03-14")
}

func TestWorkbookNumbersAsJavaWritesThem(t *testing.T) {
	content := saveWorkbook(t, func(book *excelize.File) {
		fillSheet(t, book, "Sheet1", []any{"Date", "Amount", "Account"})
		for place, number := range map[string]string{"B3": "2.0240314E7", "C3": "1.25E7", "D3": "1001.0"} {
			must(t, book.SetCellDefault("Sheet1", place, number))
		}
	})
	wantRead(t, content, Options{}, "1001:12500000@2024-03-14")
}

func TestWorkbookWithoutAHeader(t *testing.T) {
	content := saveWorkbook(t, func(book *excelize.File) {
		fillSheet(t, book, "Sheet1", []any{march14, "Shop", -1.5}, []any{march14, "Pay", 45000})
	})
	wantRead(t, content, mainAccount, "-1.5@2024-03-14 45000@2024-03-14")
}

func TestWorkbookSheets(t *testing.T) {
	twoMonths := func(book *excelize.File) {
		fillSheet(t, book, "Sheet1", []any{"Exported on", march14}, []any{"Closing balance", march14, 7})
		fillSheet(t, book, "March", sheetHeader, []any{march14, 3})
		fillSheet(t, book, "April", sheetHeader, []any{march14.AddDate(0, 1, 0), 4})
	}
	content := saveWorkbook(t, twoMonths)
	wantRefusal(t, content, mainAccount, "March", "April", "--sheet")
	wantRead(t, content, Options{Account: "main", Format: format.Format{Sheet: "april"}}, "4@2024-04-14")
	wantRefusal(t, content, Options{Account: "main", Format: format.Format{Sheet: "May"}}, "March", "--sheet")
	wantRead(t, saveWorkbook(t, func(book *excelize.File) {
		twoMonths(book)
		must(t, book.SetSheetVisible("April", false))
	}), mainAccount, "3@2024-03-14")
}

func TestWorkbookFormulaThatWasNeverCalculated(t *testing.T) {
	wantRefusal(t, saveWorkbook(t, func(book *excelize.File) {
		fillSheet(t, book, "Sheet1", []any{"Date", "Debit", "Credit"}, []any{march14, nil, 0})
		must(t, book.SetCellFormula("Sheet1", "C3", "1+2"))
	}), mainAccount, `sheet "Sheet1"`, "line 3", "=1+2")
}

func TestWorkbookCutShort(t *testing.T) {
	whole := saveWorkbook(t, func(book *excelize.File) {
		fillSheet(t, book, "Sheet1", sheetHeader, []any{march14, 1}, []any{march14, 2})
	})
	archive, err := zip.NewReader(strings.NewReader(whole), int64(len(whole)))
	must(t, err)
	var damaged bytes.Buffer
	writer := zip.NewWriter(&damaged)
	for _, part := range archive.File {
		from, err := part.Open()
		must(t, err)
		content, err := io.ReadAll(from)
		must(t, err)
		to, err := writer.Create(part.Name)
		must(t, err)
		content, _, _ = bytes.Cut(content, []byte(`<row r="4"`))
		_, err = to.Write(content)
		must(t, err)
	}
	must(t, writer.Close())
	wantRefusal(t, damaged.String(), mainAccount, "cannot read sheet")
}

func TestWorkbookTooLargeToUnpack(t *testing.T) {
	var content bytes.Buffer
	writer := zip.NewWriter(&content)
	for _, name := range []string{"xl/workbook.xml", "xl/worksheets/sheet1.xml"} {
		_, err := writer.CreateRaw(&zip.FileHeader{Name: name, Method: zip.Deflate, UncompressedSize64: 128<<20 + 1})
		must(t, err)
	}
	must(t, writer.Close())
	wantRefusal(t, content.String(), mainAccount, "256 MB")
}
