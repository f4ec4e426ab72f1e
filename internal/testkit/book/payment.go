package book

import (
	"fmt"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kgo"
)

const retryOneIn = 100

// retry returns an earlier payment if one is to come again now, and otherwise nil.
func (b *Bank) retry() *kgo.Record {
	sent := len(b.entries) - 1
	var index int
	switch {
	case b.ResendAfter > 0 && sent == b.ResendAfter:
		index = 1 + b.resent%sent
		b.resent++
	case b.ResendAfter == 0 && sent > 0 && b.oneIn(retryOneIn):
		index = 1 + b.random.IntN(sent)
	default:
		return nil
	}
	return b.write(transaction{b.entries[index], int(b.payers[index-1])})
}

// writePayment makes all that the transaction does not say from its id, so that a retry has the same bytes.
func (b *Bank) writePayment(t transaction) []byte {
	random := rand.NewPCG(b.Seed, uint64(t.id))
	high, low, shop := random.Uint64(), random.Uint64(), random.Uint64()%50_000
	return fmt.Appendf(make([]byte, 0, 384),
		`{"id":"%08x-%04x-%04x-%04x-%012x","name":"%s","amount":%s,"currency":"%s","time":"%s",`+
			`"channel":"card","description":"Card payment at shop %d, terminal %d",`+
			`"counterparty":{"name":"Shop %d GmbH","iban":"DE%020d","country":"DE"},"mcc":%d,"reference":"R%015d"}`,
		high>>32, high>>16&0xffff, high&0xffff, low>>48, low&(1<<48-1), keyName(t.account), appendMoney(nil, t.cents), eventCurrency,
		appendInstant(nil, t.millis), shop, low%9000, shop, shop*7919, 5000+shop%999, t.id)
}
