package test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"bankbalance/internal/testkit"
)

const (
	// chromiumVariable names the browser's program. Without it the page's tests skip.
	chromiumVariable = "TEST_CHROMIUM"
	// screenshotsVariable may name a folder for pictures of the page.
	screenshotsVariable = "TEST_SCREENSHOTS"
)

// A tab is the page in Chromium. The test fails on any script error or breach of the page's policy.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func newTab(t *testing.T) *tab {
	program := os.Getenv(chromiumVariable)
	if program == "" {
		t.Skipf("set %s=chromium to test the page", chromiumVariable)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.NoFirstRun,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-background-networking", true),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	t.Cleanup(closeTab)
	p := &tab{t, ctx}
	p.do(chromedp.EmulateViewport(1280, 800))
	_, err := chromedp.Call(ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: `
		window.faults = [];
		for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"])
			addEventListener(kind, (e) => faults.push(kind + ": " + (e.message ?? e.reason ?? e.violatedDirective)), true);`})
	testkit.Must(t, err)
	t.Cleanup(func() { p.want(`window.faults?.join("; ") ?? ""`, "") })
	return p
}

func (p *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	testkit.Must(p.t, chromedp.Do(p.ctx, steps...))
}

func (p *tab) open(address string) { p.do(chromedp.Navigate("http://" + address + "/")) }

// want waits until a JavaScript expression, as a string, has the value.
func (p *tab) want(expression, want string) {
	p.t.Helper()
	testkit.Eventually(p.t, func() error {
		got, err := chromedp.Run(p.ctx, chromedp.Evaluate[string]("String("+expression+")"))
		if err == nil && got != want {
			return fmt.Errorf("%s is %q, want %q", expression, got, want)
		}
		return err
	})
}

// wantTexts waits until the visible elements that the selector matches have these texts.
func (p *tab) wantTexts(selector string, texts ...string) {
	p.t.Helper()
	p.want(fmt.Sprintf(`[...document.querySelectorAll(%q)].filter(e => e.checkVisibility()).map(e => e.textContent).join("|")`, selector),
		strings.Join(texts, "|"))
}

func (p *tab) press(keys string) { p.do(chromedp.KeyEvent(keys)) }

// look shows the page in a colour scheme and at a width, where it must fit.
func (p *tab) look(name, scheme string, width int64) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	testkit.Must(p.t, err)
	p.do(chromedp.EmulateViewport(width, 720))
	p.want(`document.documentElement.scrollWidth <= innerWidth`, "true")
	p.want(`getComputedStyle(document.body).backgroundColor.match(/\d+/)[0] < 128 ? "dark" : "light"`, scheme)
	if dir := os.Getenv(screenshotsVariable); dir != "" {
		picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		testkit.Must(p.t, err)
		testkit.Must(p.t, os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600))
	}
}

const listedNames = "#list td:first-child"

func TestPageShowsBalancesByKeyboard(t *testing.T) {
	t.Parallel()
	p, j := newTab(t), newJob(t)
	const markup, wide = `<img src=x onerror="faults.push(1)">`, "-12345678901234567890.123456789012345678"
	j.Send(j.in, payment("..", "0.1", "2021-04-14T10:00:00Z"), payment("..", "0.2", "2021-04-14T10:01:00Z"), payment("..", "-0.05", depositTime),
		payment(markup, wide, depositTime), payment("김민준/저축", "7", depositTime), testkit.Record("bad", "not JSON"))
	j.depositToMany(10, "n")
	flags := []string{"--window", "1h", "--session-gap", "10m", "--standbys", "1", "--session-timeout", "5m"}
	a, b := j.instance(flags...).startWithToken(apiToken), j.instance(flags...).startWithToken(apiToken)
	a.caller().withToken(apiToken).awaitSpread(2, j.partitions, 1)
	a.caller().withToken(apiToken).await("/v1/accounts", func(a answer) bool { return len(a.Accounts) == 13 })

	p.open(a.listen)
	p.want(`document.activeElement.id`, "token")
	p.press("wrong" + kb.Enter)
	p.wantTexts("#token-refused", "That is not this instance's token.")
	p.look("token", "light", 1280)
	p.press(apiToken + kb.Enter)
	p.wantTexts(listedNames, "..", markup, "n0", "n1", "n2", "n3", "n4", "n5", "n6", "n7")
	p.wantTexts("#list tr:nth-child(-n+2) td:nth-child(3)", "0.25", "-12,345,678,901,234,567,890.123456789012345678")
	p.wantTexts("#health, #dead-letters, #running", "Running", "1", "4 of 4")
	p.want(`document.querySelectorAll("#instances > li").length + " " + document.querySelectorAll(".task.standby").length`, "2 4")
	p.want(`[...document.querySelectorAll("#windows tbody tr")].map(r => [...r.cells].slice(2).map(c => c.textContent))`, "1,0,0.05,-0.05,2,0.3,0,0.3")
	p.want(`[...document.querySelectorAll("#sessions rect.in")].map(r => r.getAttribute("height"))`, "85.71,0")
	p.look("light", "light", 1280)
	p.look("phone", "dark", 360)
	p.look("dark", "dark", 1280)

	p.do(chromedp.Focus("#search"))
	p.press(strings.Repeat(kb.Tab, 12) + kb.Enter) // past ten accounts and Previous
	p.wantTexts(listedNames, "n8", "n9", "김민준/저축")
	p.do(chromedp.Focus("#search"))
	p.press("n3")
	p.wantTexts(listedNames, "n3")
	p.press(kb.Tab + kb.Enter)
	p.wantTexts("#account-name", "n3")
	j.deposit("n3", 1000)
	p.wantTexts("#list td:nth-child(3)", "1,001")
	p.want(`document.activeElement.textContent`, "n3")
	p.want(`document.querySelector("#rate-chart polyline")?.points.length > 1`, "true")

	b.Kill()
	p.wantTexts("#health", "Instance down")
	p.want(`document.querySelector("#list-notice").textContent.split(":")[0]`, "Stale")
	p.look("stale", "light", 1280)
	a.Kill()
	p.wantTexts("#health", "No answer")
	p.want(`performance.getEntriesByType("resource").filter(r => !r.name.startsWith(location.origin)).length`, "0")
}

func TestPageSuitsOtherJobs(t *testing.T) {
	t.Parallel()
	p, words, lines := newTab(t), newJob(t), newJob(t)
	words.Send(words.in, testkit.Record("", "marvin"), testkit.Record("", "marvin"), testkit.Record("", "zaphod"))
	p.open(words.startOther("count", "--from", words.in, "--by", "value").awaitReady().listen)
	p.wantTexts("#list-title, #list td", "Counts", "marvin", "2", "zaphod", "1")
	p.look("count", "light", 1280)
	p.want(`faults`, "")

	p.open(lines.startOther("filter", "--from", lines.in, "--where", "len(value) >= 5").awaitReady().listen)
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
	p.open(a.listen)
	p.wantTexts("#health, #running", "Restoring", "3 of 4")
	p.want(`document.querySelectorAll(".restoring progress").length`, "1")
	p.look("restoring", "light", 1280)
	foreign.Abort()
	p.wantTexts("#health, #list td:nth-child(2)", "Running", "2")
}
