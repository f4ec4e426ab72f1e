package stream

import "testing"

func TestALooselySpelledSettingOpensAndBecomesExact(t *testing.T) {
	t.Parallel()
	p, err := ParsePosition([]byte(positionKey), []byte(`{"format":1,"job":"count","settings":{"by":"key + value[:2]"}}`))
	if err != nil {
		t.Fatal(err)
	}
	bracketed := []Setting{{Name: "by", Value: "(key + value)[:2]", Loose: "key + value[:2]"}}
	plain := []Setting{{Name: "by", Value: "key + value[:2]", Loose: "key + value[:2]"}}
	if err := p.checkSettings(bracketed); err != nil {
		t.Errorf("the job that wrote the position cannot go on: %v", err)
	}
	if p.checkSettings([]Setting{{Name: "by", Value: "key", Loose: "key"}}) == nil {
		t.Error("another expression is taken for the stored one")
	}
	for _, settings := range [][2][]Setting{{bracketed, plain}, {plain, bracketed}} {
		next := p.clone()
		next.noteSettings(settings[0])
		if next.checkSettings(settings[0]) != nil || next.checkSettings(settings[1]) == nil {
			t.Errorf("the settings %v do not tell %v from %v", next.Settings, settings[0], settings[1])
		}
	}
}
