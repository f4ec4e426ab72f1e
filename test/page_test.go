package test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/twmb/franz-go/pkg/kgo"

	"bankbalance/internal/testkit"
)

const listedNames = "#list td:first-child"

func TestPageFindsAccounts(t *testing.T) {
	t.Parallel()
	p, j := newTab(t), newJob(t)
	const markup, long = `<img src=x onerror="faults.push(1)">`, "Anonyme Gesellschaft für Grundstücksverkehrsgenehmigungszuständigkeit"
	j.Send(j.in, payment("..", "0.1", depositTime), payment("..", "0.2", depositTime), payment("  ", "7", depositTime),
		payment(markup, "-12345678901234567890.123456789012345678", depositTime), payment(long, "722240.32", depositTime),
		payment("Zoë Müller", "12.5", depositTime), payment("zoo", "1", depositTime), payment("김민준/저축", "7", depositTime))
	j.depositToMany(100, "n")
	a := j.instance().startWithToken(apiToken)
	a.caller().withToken(apiToken).await("/v1/accounts?limit=1000", func(a answer) bool { return len(a.Accounts) == 107 })

	p.open(a.listen, "#/accounts/..")
	p.want(`document.activeElement.id`, "token")
	p.press("wrong" + kb.Enter)
	p.wantTexts("#token-refused", "That is not this instance's token.")
	p.press(apiToken + kb.Enter)
	p.wantTexts("#summary :is(h2, .figure .amount)", "..", "0.30")

	p.choose("Accounts")
	p.wantTexts("#list tr:nth-child(-n+5) td:nth-child(-n+2)", "␣␣", "7.00", "..", "0.30",
		markup, "-12,345,678,901,234,567,890.123456789012345678", long, "722,240.32", "Zoë Müller", "12.50")
	const pointsApart = `new Set([...document.querySelectorAll("#list .amount:not(.long)")].map(({firstChild: text}) => {
		const point = new Range(); point.setStart(text, text.data.indexOf(".")); return Math.round(point.getBoundingClientRect().left) })).size`
	p.look("list-phone", "dark", 360)
	p.want(pointsApart, "1")
	p.look("list", "light", 1280)
	p.want(pointsApart, "1")

	p.choose("Next page")
	p.wantTexts(listedNames, "n95", "n96", "n97", "n98", "n99", "zoo", "김민준/저축")
	p.choose("김민준/저축")
	p.want(`document.activeElement.outerHTML`, `<h2 tabindex="-1"><bdi>김민준/저축</bdi></h2>`)
	p.run(`history.back()`)
	p.want(`document.activeElement.tagName + " " + document.activeElement.textContent`, "A 김민준/저축")

	for typed, found := range map[string]string{"zoo ": "zoo", "ZOË m": "Zoë Müller", "Zoe\u0308": "Zoë Müller"} {
		p.fill("#search", "")
		p.run(fmt.Sprintf(`document.execCommand("insertText", false, %q)`, typed)) // no key types a combining accent
		p.want(`new URLSearchParams(location.hash.slice(2)).get("search")`, typed)
		p.wantTexts(listedNames, found)
		p.wantText("#spellings", "Nothing begins exactly as you typed")
	}
	p.fill("#search", "Zoey")
	p.wantText("#list .empty", "Nothing begins with “Zoey”", "Accents count")
	p.fill("#search", "zo")
	p.wantTexts(listedNames, "zoo")
	p.choose("“Zo”")
	p.wantTexts(listedNames, "Zoë Müller")
	p.do(chromedp.Reload())
	p.wantTexts(listedNames, "Zoë Müller")
	p.want(`document.querySelector("#search").value`, "Zo")
	p.run(`document.querySelector("#list td a").focus()`)
	j.deposit("Zoë Müller", 1000)
	p.wantTexts("#list .amount", "1,012.50")
	p.wantFocus("Zoë Müller")
	p.want(`performance.getEntriesByType("resource").filter(r => !r.name.startsWith(location.origin)).length`, "0")

	p.choose("Sign out")
	p.want(`document.activeElement.id + " " + sessionStorage.length + " " + document.body.textContent.includes("Müller")`, "token 0 false")
}

func TestPageSaysWhichWindowsItLeavesOut(t *testing.T) {
	t.Parallel()
	p, j := newTab(t), newJob(t)
	spread := func(account string, n int, step time.Duration) (records []*kgo.Record) {
		for i := range n {
			at := time.Date(2021, 4, 1, 0, 0, 0, 0, time.UTC).Add(time.Duration(i) * step)
			records = append(records, payment(account, "1.5", at.Format(time.RFC3339)))
		}
		return records
	}
	j.Send(j.in, spread("few", 60, time.Minute)...)
	j.Send(j.in, spread("many", 2100, 15*time.Minute)...)
	j.Send(j.in, spread("old", 12, 20*24*time.Hour)...)
	a := j.start("--window", "1m", "--session-gap", "10m")
	a.caller().awaitCount(accountPath("many"), 2100)

	p.open(a.listen, "#/accounts/few")
	p.wantText("#windows", "the latest 12 of 60 windows")
	p.choose("Show all 60")
	p.wantCount("#windows tbody tr", 61)
	p.wantTexts("#windows .remark td", "Sum of these", "60", "90.00", "0", "90.00")
	p.wantRows("#sessions", "2021-04-01 00:00:00 | 60 | 90 | 0 | 90")

	p.run(`location.hash = "#/accounts/many"`)
	p.wantText("#windows", "the latest 12 of over 2,000 windows", "2021-04-22 20:45:00")
	p.wantCount("#windows rect.in", 48)
	p.wantDownload("#windows", `file.split("\r\n").length + " " + file.split("\r\n")[1]`, `2102 "2021-04-01T00:00:00Z","2021-04-01T00:01:00Z",1,1.5,0,1.5,`)

	p.run(`location.hash = "#/accounts/old"`)
	p.wantText("#windows", "The balance also has 10 transactions that no window has", "is past --window-retention")
	p.look("windows-phone", "light", 360)
}

func TestPageDatesOldFiguresAndRecovers(t *testing.T) {
	t.Parallel()
	p, j := newTab(t), newJob(t)
	j.depositToMany(101, "n")
	all := j.startSpread(2, 1, "--session-timeout", "5m", "--window", "1h")
	a := all[0]
	p.open(a.listen, "#/?after=n98")
	p.wantTexts(listedNames, "n99")
	p.wantTexts("#health, #dead-letters, #running, #flow .axis :last-child", "Running", "0", "4 of 4", "now", "now")
	p.wantCount(".task.standby", 4)

	all[1].Kill()
	p.wantTexts("#health", "Instance down")
	p.wantText("#list .notice", "from a copy that may lack what came after 20")
	p.look("stale", "dark", 360)
	a.Kill()
	p.wantTexts("#health", "No answer")
	p.wantText("#trouble", "The balancer does not answer. All that you see is from 20")
	p.wantText("#flow .axis", " UTC")
	p.run(`scrollTo(0, document.body.scrollHeight)`)
	p.want(`scrollY > 200 && document.querySelector("#trouble").getBoundingClientRect().top >= 0`, "true")
	p.want(`[...document.querySelectorAll("#overview .content")].every(e => getComputedStyle(e).opacity < 1)`, "true")
	p.look("stopped", "light", 1280)

	// Another job takes the address, as when the demo starts again.
	replace := func(account string) *instance {
		next := newJob(t)
		next.deposit(account, 5)
		i := next.instance("--window", "1h")
		i.listen = a.listen
		return i.start()
	}
	b := replace("first")
	p.wantTexts(listedNames, "first")
	p.choose("first")
	p.wantCount("#windows rect.in", 1)
	b.Kill()
	p.wantTexts("#health", "No answer")
	replace("second")
	p.wantText("#summary", "There is no such account")
	p.wantCount("#account :is(svg, .amount)", 0)
}

func TestPageShowsDeadLettersAndNamesKafka(t *testing.T) {
	t.Parallel()
	p, j := newTab(t), newJob(t)
	a, proxy := j.startBehindProxy()
	a.awaitReady()
	j.Send(j.in, testkit.Record("A", "<b>not</b> JSON"), testkit.Record("A", "{"), testkit.Record("A", `{"amount":"ten"}`))
	p.open(a.listen, "")
	p.choose("3")
	p.wantFocus("Dead letters")
	p.wantTexts(".reasons :is(strong, code)", "2", "bad_json", "1", "bad_amount")
	p.wantTexts(".records pre", `{"amount":"ten"}`, "{", "<b>not</b> JSON")
	p.wantText("#refused", "balancer dead-letters --group "+j.group, "Correct it and send it again")
	p.look("dead-letters", "light", 1280)
	p.look("dead-letters-phone", "dark", 360)

	proxy.Set(func(testkit.Message) testkit.Verdict { return testkit.Cut })
	p.wantText("#trouble", "Kafka cannot be reached")
	p.wantText("#refused .notice", "These figures are from 20", "Kafka")
	p.choose("Accounts")
	a.wipe().start()
	p.wantTexts("#health, #lag, #dead-letters", "No Kafka", "Unknown", "Unknown")
	p.look("no-kafka", "light", 1280)
	proxy.Set(nil)
	p.wantTexts("#health, #dead-letters", "Running", "3")
}

func TestPageOutlastsARealBrokersRestart(t *testing.T) {
	t.Parallel()
	p, cluster := newTab(t), testkit.RestartableKafka(t)
	j := newJobOn(t, cluster.Broker, 2)
	j.deposit("A", 1)
	p.open(j.start().awaitReady().listen, "")
	p.wantTexts("#health, #list .amount", "Running", "1")
	cluster.Kill(1)
	p.wantTexts("#health, #lag, .task", "No Kafka", "Unknown", "Task 0 waits for Kafka", "Task 1 waits for Kafka")
	cluster.Restart(1)
	j.deposit("A", 1)
	p.wantTexts("#health, #list .amount", "Running", "2")
}

func TestPageSuitsOtherJobs(t *testing.T) {
	t.Parallel()
	p, words, lines := newTab(t), newJob(t), newJob(t)
	words.Send(words.in, testkit.Record("", "marvin"), testkit.Record("", "marvin"), testkit.Record("", "zaphod"))
	p.open(words.startOther("count", "--from", words.in, "--by", "value").awaitReady().listen, "")
	p.wantTexts("#views a, #list :is(h2, td)", "Counts", "Dead letters", "Counts", "marvin", "2", "zaphod", "1")
	p.look("count", "light", 1280)
	p.want(`faults`, "")

	p.open(lines.startOther("filter", "--from", lines.in, "--where", "len(value) >= 5").awaitReady().listen, "")
	p.wantTexts("#health, h2", "Running", "Throughput and lag", "Instances")
	p.look("filter", "light", 1280)
}

func TestPageShowsRestoreProgress(t *testing.T) {
	t.Parallel()
	p, j := newTab(t), newJob(t)
	j.deposit("A", 1)
	a := j.start()
	a.caller().awaitCount(accountPath("A"), 1)
	foreign := j.Begin(j.out, testkit.To(j.home("A"), testkit.Record("foreign", "x")))
	j.deposit("A", 1)
	a.caller().awaitCount(accountPath("A"), 2)

	a.wipe().start().wantStatus("/healthz", http.StatusOK)
	p.open(a.listen, "")
	p.wantTexts("#health, #dead-letters, #running", "Restoring", "Unknown", "3 of 4")
	p.wantText("#list .notice", "Not known just now", fmt.Sprint("task ", j.home("A")))
	p.wantCount(".restoring progress", 1)
	p.look("restoring", "light", 1280)
	foreign.Abort()
	p.wantTexts("#health, #list .amount", "Running", "2")
}
