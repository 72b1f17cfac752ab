import pytest

from clx.messages.markup import visible_extents, visible_text

PAGES = [
    ("<html><head><title>T</title><style>p{color:red}</style></head><body><p>Hallo</p></body></html>", "Hallo"),
    ("<div>a<script>if (x<y) z('</div>')</script><!-- c -->b</div>", "ab"),
    ("<p>a<!--[if mso]><table><tr><td>x<![endif]--> <!--[if !mso]><!-->b<!--<![endif]--></p>", "a b"),
    ('<div style="DISPLAY: none">pre<p>view</p></div><p hidden>x</p><span class="preheader">y</span>seen', "seen"),
    ('<div style="max-height:0;overflow:hidden">x</div><div style="opacity:0.5;font-size:0">seen</div>', "seen"),
    ("<div>a</div><div>b<br>c<br><br>d</div><p>e\nf</p><p>g</p>", "a\nb\nc\n\nd\n\ne f\n\ng"),
    ("<table><tr><td>a</td><td>b</td></tr><tr><th>c</th></tr></table>", "a b\nc"),
    ("<p>Re<b>ch</b><span>nung</span> f&uuml;r&nbsp;&#x1F600; &amp;lt;</p>", "Rechnung für 😀 &lt;"),
    ('<?xml version="1.0" encoding="koi8-r"?><html><meta charset="utf-16"><p>Grüße</p></html>', "Grüße"),
    ("\ufeff<p>a\0b\ud800c</p>", "a b c"),
    ("<html><head><meta charset=x><section>open head</section>", "open head"),
    ("<p>a</p></body></html>after", "a\n\nafter"),
    ("<p>Hans <hans@x.de> <3</p>", "Hans <hans@x.de> <3"),
    ("<b>Hi</b>\nif a<b then <script> fails\n\nBye", "Hi\nif a<b then <script> fails\n\nBye"),
    ("<div><pre>a\n b</pre></div>", "a\nb"),
    ("<div>a</div><blockquote>b<blockquote>c</blockquote></blockquote>d", "a\n> b\n> > c\nd"),
    ('<div>a</div><div class="gmail_quote">b</div>', "a\n> b"),
    ('<div class="gmail_quote">X wrote:<blockquote class="gmail_quote">b</blockquote>c</div>', "X wrote:\n> b\nc"),
    ('<div>a</div><div class="ydp12abyahoo_quoted">b</div>', "a\n> b"),
    ('<div>a</div><div id="x_divRplyFwdMsg">From: b</div><div>c</div>', "a\n> From: b\n> c"),
    ('<div>a</div><blockquote style="margin:0 0 0 40px;border:none">b</blockquote>', "a\nb"),
    ('<div>a<br>-- <br><div class="gmail_signature">Hans</div></div>', "a\n-- \nHans"),
    ('<div>a</div><pre class="moz-signature">Hans</pre>', "a\n\n-- \nHans"),
    ('<div>a</div><div id="AppleMailSignature"><br></div><div>b</div>', "a\n\nb"),
    ("f&uuml;r l&#39;eau, R&D; &copy=1", "für l'eau, R&D; &copy=1"),
    ("<html></html>", ""),
]


@pytest.mark.parametrize(("source", "text"), PAGES, ids=range(len(PAGES)))
def test_a_page_gives_what_its_reader_sees(source, text):
    assert visible_text(source) == text
    for letter, (start, end) in zip(text, visible_extents(source), strict=True):
        assert not letter.isalpha() or visible_text(source[start:end]) == letter


@pytest.mark.parametrize(
    "text",
    [
        "a < b and c > d",
        "if a<b and c>d",
        "Hans <hans@x.de>\n<3",
        "My <script> tag is removed, and <style> too",
        "<script> is removed",
        "<div> is not allowed",
        "It shows <script>alert(1)</script> as my name",
        "R&D at ?a=1&copy=1&notes;",
    ],
)
def test_plain_text_is_left_alone(text):
    assert visible_text(text) == text


def test_a_word_is_traced_past_its_hidden_twin():
    source = '<p title="a>no">\n<i hidden>no</i>n&ouml;</p>'
    assert [source[start:end] for start, end in visible_extents(source)] == ["n", "&ouml;"]
    assert visible_extents(source)[0][0] == source.index("n&")


@pytest.mark.parametrize("tag", ["<div>", "<b>", "<blockquote>"])
def test_words_survive_any_depth(tag):
    assert visible_text("<style>a{}</style>" + tag * 100_000 + "deep" + "</i>" * 100_000) == "deep"
