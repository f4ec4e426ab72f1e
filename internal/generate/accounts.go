package generate

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"bankbalance/internal/ledger"
)

var defaultNames = []string{"naver", "kakao", "line"}

// Accounts are the names that take turns. The zero value is naver, kakao and line.
type Accounts struct {
	names []string
	count int64
}

// UnmarshalText reads names separated by commas, or a number of accounts: naver, kakao, line, account-4 and so on.
func (a *Accounts) UnmarshalText(text []byte) error {
	if strings.Trim(string(text), "-0123456789") == "" {
		count, err := strconv.ParseInt(string(text), 10, 64)
		if err != nil || count < 1 {
			return fmt.Errorf("%q is neither a list of names nor a number from 1 up", text)
		}
		*a = Accounts{names: defaultNames, count: count}
		return nil
	}
	*a = Accounts{}
	for name := range strings.SplitSeq(string(text), ",") {
		name = strings.TrimSpace(name)
		if name == "" || len(name) > ledger.MaxNameBytes || !utf8.ValidString(name) {
			return fmt.Errorf("account %.60q is not 1 to %d bytes of UTF-8", name, ledger.MaxNameBytes)
		}
		a.names = append(a.names, name)
		a.count++
	}
	return nil
}

func (a Accounts) appendName(dst []byte, turn int64) []byte {
	if a.count == 0 {
		a = Accounts{names: defaultNames, count: int64(len(defaultNames))}
	}
	i := turn % a.count
	if i < int64(len(a.names)) {
		return append(dst, a.names[i]...)
	}
	return strconv.AppendInt(append(dst, "account-"...), i+1, 10)
}
