import pickle
import random
import time

import numpy as np
import pytest

from clx.messages import phrases
from clx.messages.boilerplate import Boilerplate
from clx.messages.kernels import LINES, MAY_CHANGE, PARAGRAPHS, locate_and_flag
from clx.messages.kinds import Kind
from clx.messages.segments import FROM_MAIL, Segments
from clx.messages.structure import flag_texts, split_blocks
from clx.text.folding import folding_table
from clx.text.texts import Texts

OWN, OLD = "Mein Paket ist nicht angekommen.", "We have received your message."
OUTLOOK = "From: Support <s@shop.com>\nSent: Monday, January 5, 2026 10:00 AM\nTo: Hans\nSubject: Your order\n\n"
FORWARD = f"---------- Forwarded message ---------\n{OUTLOOK}"
SUBJECT, ZENDESK = "Question from a customer about last week", "##- Please type your reply above this line -##"
SAMSUNG = "-------- Original message --------From: Shop <s@shop.com> Date: 04/05/2026 10:00 To: Hans Subject: Order"
ATTRIBUTIONS = [
    "On Monday, Support wrote:",
    "On Mon, Jan 5, 2026 at 10:00 AM Support <s@shop.com> wrote:",
    "On Mon, Jan 5, 2026 at 10:00 AM Customer Support Team <\ns@shop.com> wrote:",
    "On Mon, Jan 5, 2026 at 10:00 AM Support <s@shop.com>\nwrote:",
    "On 1/5/26 10:00, Support wrote:",
    "On 5 January 2026, Support wrote:",
    "Am 05.01.2026 um 10:00 schrieb Kundendienst:",
    "Am Montag, 5. Januar 2026, 10:00:12 MEZ hat Shop <s@shop.de> Folgendes geschrieben:",
    "Support <s@shop.de> schrieb am Mo., 5. Jan. 2026, 10:00:",
    "Le lun. 5 janv. 2026 à 10:00, Support a écrit\xa0:",
    "El lun, 5 ene 2026 a las 10:00, Soporte (<s@shop.es>) escribió:",
    "Em seg., 5 de jan. de 2026 às 10:00, Suporte escreveu:",
    "Il giorno lun 5 gen 2026 alle ore 10:00 Supporto <s@shop.it> ha scritto:",
    "Op 5 jan. 2026 om 10:00 heeft Support het volgende geschreven:",
    "W dniu 5.01.2026 o 10:00, Sklep pisze:",
    "5 Oca 2026 Pzt 10:00 tarihinde Destek <s@shop.tr> şunu yazdı:",
    "пн, 5 янв. 2026 г. в 10:00, Поддержка <s@shop.ru>:",
    "2026年1月5日(月) 10:00 サポート <s@shop.jp>:",
    "在 2026年1月5日，客服 <s@shop.cn> 写道：",
    "客服 <s@shop.cn> 于2026年1月5日周一 10:00写道：",
    "في الاثنين، 5 يناير 2026 في 10:00 ص، كتب الدعم <s@shop.sa>:",
    "Ar Llun, 5 Ion 2026 am 10:00 ysgrifennodd Siop <s@shop.uk>:",
    "2026-01-05 10:00 GMT+01:00 Shop <s@shop.com>:",
    "---- On Mon, 04 May 2026 10:00:00 +0200 Shop <s@shop.com> wrote ----",
    "---- Am Mo, 04 Mai 2026 10:00:00 +0200 schrieb Shop ----",
]
ENDINGS = [
    *(f"{line}\n{mark}{OLD}" for line in ATTRIBUTIONS for mark in ("", "> ", "\n> ")),
    f"> {OLD}\n>\n>> Older.",
    f"Support wrote:\n> {OLD}",
    f"-----Original Message-----\n{OLD}",
    f"-------- Ursprüngliche Nachricht --------\n{OLD}",
    f"________________________________\n{OUTLOOK}{OLD}",
    f"*From:* Support\n*Sent:* Monday\n*To:* Hans\n*Subject:* Order\n\n{OLD}",
    f"De\xa0: Support\nEnvoyé\xa0: lundi\nÀ\xa0: Jean\nObjet\xa0: Commande\n\n{OLD}",
    f"发件人：客服\n发送时间：2026年1月5日\n收件人：王\n主题：订单\n\n{OLD}",
    f"Nuo: Pagalba <s@shop.lt>\nIšsiųsta: 2026 m. sausio 5 d. 10:00\nKam: Jonas\nTema: Siunta\n\n{OLD}",
    f"---------- Forwarded message ---------\n{OUTLOOK}{OLD}",
    f"{SAMSUNG} {OLD}",
    f"Sent from my Galaxy{SAMSUNG}\n{OLD}",
    f"{ZENDESK}\n\n{OLD}",
    f"Reply above this line.\n{OLD}",
    f"=== BITTE ÜBER DIESER ZEILE ANTWORTEN ===\n{OLD}",
    f"##- 请在此行上方输入您的回复 -##\n{OLD}",
    f"________\nFrom: Shop <s@shop.com>\nSubject: Order\n\n{OLD}",
    f"From: Shop <s@shop.com>\nTo: Hans\nSubject: Order\n\n{OLD}",
    "-- \nHans Meier\nWe build the best bridges in town.",
    "--\nHans Meier",
    "Mit freundlichen Grüßen / Best regards\nHans Meier\nTel. 123",
    "С уважением,\nИван",
    "Sent from my iPhone",
    "Von meinem Samsung Galaxy Smartphone gesendet.",
    "Get Outlook for iOS<https://aka.ms/o0ukef>",
    "Envoyé de mon iPad",
    "Отправлено с iPhone",
    "发自我的iPhone",
    "iPhoneから送信",
    "iPhone'umdan gönderildi",
]
MESSAGES = [
    *((f"{OWN}\n\n{ending}", OWN) for ending in ENDINGS),
    (f"{ATTRIBUTIONS[1]}\n> {OLD}\n\n{OWN}", OWN),
    (f"{ATTRIBUTIONS[1]}\n> Which?\nThe red one.\n> When?\nToday.", "The red one.\nToday."),
    (f"Order 2026 is missing\n{ATTRIBUTIONS[1]}\n> {OLD}", "Order 2026 is missing"),
    (f"It is late although you wrote:\n> {OLD}", "It is late although you wrote:"),
    (f"{OWN}\nKind regards\nHans\n\nP.S. It was a gift.\n\nACME Ltd", f"{OWN}\nP.S. It was a gift."),
    (f"{SUBJECT}\nStill broken\n{OUTLOOK}{OLD}", f"{SUBJECT}\nStill broken"),
    (f"{OWN}\nViele Grüße\nHans\nUpdate-Team", OWN),
    (f"{ZENDESK}\n{OWN}", OWN),
    (f"Order\n{ZENDESK}\n{OWN}", f"Order\n{OWN}"),
    (f"{OWN} -----Original Message----- {OLD}", OWN),
    (f"{OWN}{SAMSUNG} {OLD}", OWN),
    (f"{OWN} {ATTRIBUTIONS[1]} > {OLD} > Older.", OWN),
    (f"On 2 May I paid. On 1/5/26, Support wrote: > {OLD}", "On 2 May I paid."),
    (f"{OWN} Am 05.01.2026 um 10:00 schrieb Kundendienst: > {OLD}", OWN),
    (f"Steps:\n> Open\n\n> Tap\n\n{ATTRIBUTIONS[1]}\n> {OLD}", "Steps:\n> Open\n> Tap"),
    (f"This is not what I ordered:\n\n> {ATTRIBUTIONS[1]}\n> {OLD}", "This is not what I ordered:"),
    (f"{OWN}\nAr 5 Ionawr 2026, ysgrifennodd Siop:\n> {OLD}", f"{OWN}\nAr 5 Ionawr 2026, ysgrifennodd Siop:"),
    ("<p>I see:</p><blockquote><p>Card expired</p></blockquote><p>Help.</p>", "I see:\n> Card expired\nHelp."),
    ("Log\n[2026-05-04 10:32:11] login by <a@x.de>:\ndenied", "Log\n[2026-05-04 10:32:11] login by :\ndenied"),
    ("Log\n2026-05-04 10:32 mail from <a@x.de>:\ndenied", "Log\n2026-05-04 10:32 mail from :\ndenied"),
    ("Form\n\nFrom: A <a@x.de>\nSubject: Bill\nRefund me.", "Form\nRefund me."),
    *(
        (f"{OWN}\nViele Grüße\nHans\n\n{mark} Geschenk\n\nACME", f"{OWN}\n{mark} Geschenk")
        for mark in ("Nachtrag:", "Posdata:", "Υ.Γ.", "P/S:", "П.С.", "又及：", "P.S")
    ),
    (f"{OWN}\nViele Grüße\nHans\n\nNachtrag:\n\nGeschenk\n\nACME", f"{OWN}\nNachtrag:\nGeschenk"),
    (f"Still broken\n\n{OUTLOOK}{OLD}", "Still broken"),
    (f"{OUTLOOK}{OWN}", f"Your order\n{OWN}"),
    ("See https://x.de/a?b=1&c=(2), or (www.x.de) or <hans@x.de>.", "See , or or ."),
    ("Logo [cid:image001.png@01D] mailto:a@b.de @user #tag", "Logo @user #tag"),
    ("请看https://x.cn/a我的订单，ดูwww.x.th/aครับ 写信a@b.cn谢谢", "请看 我的订单，ดู ครับ 写信 谢谢"),
    ("Name: Hans\nEmail: jürgen@müller.de\nMessage: Hilfe", "Name: Hans\nEmail: \nMessage: Hilfe"),
    (f'<div>{OWN}</div><div class="gmail_quote">{ATTRIBUTIONS[0]}<blockquote>{OLD}</blockquote></div>', OWN),
    (f'<p>{OWN}</p><div id="Signature">Hans</div><hr><div id="divRplyFwdMsg">Von: Shop</div><p>{OLD}</p>', OWN),
    (f"<p>{OWN}</p><p>From: Shop</p><p>Sent: Monday</p><p>To: Hans</p><p>Subject: Hi</p><p>{OLD}</p>", OWN),
    ("Broken: https://x.de/billing/refund?id=abc", "Broken:\nbilling refund"),
]
SECTIONS = [
    (
        f"Sent from my iPhone\n\n{ATTRIBUTIONS[1]}\n> {OWN}\n>> {OLD}",
        [("quote", 1, OWN), ("quote", 2, OLD)],
    ),
    (
        f"-- \nHans\n\n{OUTLOOK}{OWN}\n\n{OUTLOOK}{OLD}",
        [
            ("signature", 0, "Hans"),
            ("quote", 1, OWN),
            ("subject", 1, "Your order"),
            ("quote", 2, OLD),
            ("subject", 2, "Your order"),
        ],
    ),
    *(
        (
            f"{subject}\nCould one of you please look into this today?\n{FORWARD}{OWN}",
            [
                ("message", 0, "Could one of you please look into this today?"),
                ("subject", 0, subject),
                ("quote", 1, OWN),
                ("subject", 1, "Your order"),
            ],
        )
        for subject in (f"Fwd: {SUBJECT}", f"[EXTERNAL] WG: {SUBJECT}", "RE[2]: Paket", "Отв: Посылка", "回复：包裹")
    ),
    (f"On 1/5/26, Support wrote: > {OLD} {OWN}", [("quote", 1, f"{OLD} {OWN}")]),
    (f"<blockquote>Hallo<br>{OWN}</blockquote>", [("quote", 1, f"Hallo\n{OWN}")]),
    ("Saludos cordiales,\nMi paquete no llega", [("signature", 0, "Mi paquete no llega")]),
    ("Hola,\nSaludos cordiales\nPaquete perdido", [("message", 0, "Hola,"), ("signature", 0, "Paquete perdido")]),
    (
        f"{OWN} https://x.de/help/lost-parcel/4711?a=b",
        [("message", 0, OWN), ("link", 0, "help lost parcel")],
    ),
    (
        "Name: Hans\nPhone: 0171 555\nMessage: Hilfe bitte",
        [("message", 0, "Hilfe bitte"), ("field", 0, "Name: Hans\nPhone: 0171 555")],
    ),
    *(
        (
            "\n".join(style.format(*turn) for turn in [("Bot", "Hello"), ("Visitor", OWN), ("Tom", "One moment")]),
            [("agent", 0, "Hello"), ("message", 0, OWN), ("agent", 0, "One moment")],
        )
        for style in ("[10:01] {}: {}", "(10:01:02 AM) {}: {}", "04/05/2026, 10:01 - {}: {}", "{} (10:01)\n{}")
    ),
    (
        f"Support: Hello\nAnna: {OWN}\nSupport: One moment",
        [("agent", 0, "Hello\nOne moment"), ("message", 0, OWN)],
    ),
]
KEPT = [
    "",
    "https://x.de/a hans@x.de",
    "Awww...so cute, amig@s. CID:12345",
    "The minister replied.\n\nHe wrote:\nWe will not give in.",
    "The minister replied.\n\nOn Monday, he wrote:\nWe will not give in.",
    "The minister replied.\n\nIn 1998, Smith wrote:\nWe will not give in.",
    "It is late.\n\nOn 5.1.2026 at 10:00 you wrote:\nIt ships today.\nBut it did not.",
    "Book this:\nFrom: Berlin\nTo: Paris\nDate: 5 May 2026 10:00\nTwo adults",
    "Subject: Parcel\nOriginal message:\nIt is late.",
    "Colour: Red\nSize: Large\nIt does not fit.",
    "One\n---\nTwo\n- three\n-- four\n______\nFive",
    "One\n--\nThe second part has more to say.",
    "I was charged\n> 50 euros\n>:(",
    "A review\n>A standard work< says the press.",
    "My money is gone.\nSent from my account on Monday",
    "It is lost.\nSent from my phone but it never arrived",
    "Smith: We will not give in.\nJones: Why not?\nSmith: It is a matter of principle.",
    "Hello team\nBest regards\nMy parcel has still not arrived.",
    "Form\n-----\nFrom: Anna\nDate: 4 May 2026\nSubject: Bill\nMessage: I was charged twice.",
    "Steps:\n> Open the app\n> Tap on settings\n> The app crashes",
    "The log\n\n2026-05-04 10:32:11 login failed:\ninvalid password",
    "The chat\n\n[04.05.2026 10:32] Anna wrote:\nIt is late.",
    'Your app cuts my mail at "-----Original Message-----" Why?',
    "The line -----Original Message----- is shown twice",
    "It is late. On 1/5/26 you wrote: > It ships today. But it did not.",
    "Hi Bob, On 1/5/26, Bob wrote: > Which? The red one.",
    "It is odd.\nI cannot reply above this line\nPlease help.",
    "Thanks\nIt is broken\nBest\nof luck",
]


def utf8(strings):
    encoded = [string.encode() for string in strings]
    return Texts.encoded(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)]))


def segment_texts(texts):
    return Segments.from_structure(texts, Boilerplate.create_empty(folding_table()))


def describe_blocks(text):
    return [(block.kind.name.lower(), block.depth, block.text) for block in split_blocks(text)]


def read_message_lines(text):
    blocks = [block for block in split_blocks(text) if block.kind == Kind.MESSAGE]
    return [line for block in blocks for line in block.text.split("\n") if line]


@pytest.mark.parametrize(("text", "expected"), MESSAGES, ids=range(len(MESSAGES)))
def test_the_newest_message_is_separated(text, expected):
    assert read_message_lines(text) == expected.split("\n")
    assert " ".join(read_message_lines(text.replace("\n", "\r\n"))).split() == expected.split()


@pytest.mark.parametrize("ending", [ending for ending in ENDINGS if OLD in ending], ids=lambda _: "")
def test_a_quoted_message_is_in_a_block_of_a_lower_rank(ending):
    [depth] = [depth for _, depth, text in describe_blocks(f"{OWN}\n\n{ending}") if OLD in text]
    assert depth >= 1


@pytest.mark.parametrize(("text", "expected"), SECTIONS, ids=range(len(SECTIONS)))
def test_each_block_has_its_kind_and_depth(text, expected):
    assert describe_blocks(text) == expected


@pytest.mark.parametrize("text", KEPT, ids=range(len(KEPT)))
def test_what_only_looks_like_mail_is_one_block(text):
    texts = [text, text.replace("\n", "\r\n")]
    assert list(segment_texts(Texts.of(texts)).texts) == texts


def test_plain_rows_are_not_copied_and_the_flags_follow():
    texts = Texts.of([OWN, f"{OWN}\n\n> {OLD}", "<p>a</p><p>😀</p>"])
    segments = segment_texts(texts)
    assert segments.texts.spans[0].tolist() == texts.spans[0].tolist()
    assert segments.flags.tolist() == [0, FROM_MAIL, FROM_MAIL, PARAGRAPHS | LINES]
    assert segments.owners.tolist() == [0, 1, 1, 2]
    del texts
    assert list(pickle.loads(pickle.dumps(segments.texts))) == [OWN, OWN, OLD, "a\n\n😀"]


def test_invalid_utf8_is_not_split():
    texts = Texts.encoded(np.frombuffer(b"\xff www.x.de", np.uint8), np.array([0, 10]))
    assert segment_texts(texts).texts.spans.tolist() == texts.spans.tolist()


def test_a_character_is_traced_to_its_source():
    source = "<p>f&uuml;r www.x.de <b>d</b>ich</p><blockquote>old</blockquote>"
    message, quote = split_blocks(source, with_extents=True)
    assert [source[start:end] for start, end in message.extents] == ["f", "&uuml;", "r", "", "d", "i", "c", "h"]
    assert (message.text, source[quote.extents[0, 0] : quote.extents[-1, 1]]) == ("für dich", "old")


def random_texts(number):
    generator = random.Random(0)
    lines = sorted({line for text in [*(text for text, _ in MESSAGES), *KEPT] for line in text.split("\n")})
    lines += phrases.CLOSINGS + [f"{start} iPhone" for start in phrases.SENT_FROM]
    lines += [f"--- {words} ---" for words in phrases.ORIGINALS + phrases.FORWARDS]
    lines += [f"##- {words} -##" for words in phrases.REPLY_ABOVE]
    lines += [f"{label}: A\nTo: B\nSubject: C" for label in phrases.HEADERS["from"]]
    lines += [f"{prefix}: Order" for prefix in phrases.SUBJECT_PREFIXES]
    lines += [line for text, _ in SECTIONS for line in text.split("\n")]
    bits = [
        *"<>&;:@.-*w \t\r\n\xa0：é語😀",
        "\n\n",
        "www.x.de",
        "&amp;",
        "<br>",
        "</p>",
        "a@b.de",
        "-- ",
        "word",
        "ab " * 5,
    ]
    for _ in range(number):
        parts = [generator.choice([OWN, "", "a", generator.choice(lines)])]
        for _ in range(generator.randrange(4)):
            line = generator.choice([str, str, str.upper, str.title])(generator.choice(lines))
            parts.append(line if generator.random() < 0.6 else "".join(generator.choices(bits, k=4)))
            if generator.random() < 0.2:
                at = generator.randint(0, len(parts[-1]))
                parts[-1] = parts[-1][:at] + generator.choice(bits) + parts[-1][at:]
        yield generator.choice(["\n", "\r\n", "\n\n", " "]).join(parts)


def test_the_flags_miss_no_change():
    strings = list(random_texts(6000))
    expected = [block.text for text in strings for block in split_blocks(text)]
    paragraphs = ["\n\n" in "".join(c for c in text if c > " " or c == "\n").strip("\n") for text in strings]
    for texts in (Texts.of(strings), utf8(strings)):
        assert list(segment_texts(texts).texts) == expected
        assert (flag_texts(texts) & PARAGRAPHS > 0).tolist() == paragraphs
    span, texts = np.empty((1, 2), np.uint64), Texts.of(strings)
    for text, flags, located in zip(strings, flag_texts(texts), texts.spans.tolist(), strict=True):
        assert (locate_and_flag(id(text), span), span[0].tolist()) == (flags, located)


def test_tracing_gives_the_same_text_in_order():
    for source in random_texts(2000):
        blocks = split_blocks(source, with_extents=True)
        assert [block.text for block in blocks] == [block.text for block in split_blocks(source)]
        for text, _, _, extents, _ in blocks:
            assert extents.shape == (len(text), 2)
            assert (np.diff(extents[[not letter.isspace() for letter in text], 0]) >= 0).all()
            for letter, (start, end) in zip(text, extents.tolist(), strict=True):
                assert not letter.isalpha() or source[start:end] == letter


@pytest.mark.parametrize("filler", "aé語😀")
def test_a_link_is_flagged_at_every_place(filler):
    strings = [f"{filler * before} www.x.de{' b' * after}" for before in range(40) for after in range(10)]
    assert (flag_texts(Texts.of(strings)) & MAY_CHANGE).all()


def test_plain_text_is_not_flagged():
    plain = ["@user wow: a < b; R&D <3", "Headline\nHe said: yes.\n\nOn Monday it rained.\nFrom then on:\n- a list"]
    plain += [
        "Hello\nPlease type your name\nReply above all",
        "Well --- no -- yes",
        "In 2020: > 5",
        "a\n--- Part 2 ---",
    ]
    assert not (flag_texts(Texts.of(plain)) & MAY_CHANGE).any()


@pytest.mark.parametrize(
    "unit",
    [
        ">",
        ">\n",
        "> a\nb\n",
        "<",
        "<a ",
        "<!--",
        "<style>",
        "<p a='",
        "&a",
        "a@",
        "a.",
        "www.",
        "(",
        " ",
        "a: b\n",
        "a:\n> b\n",
        "--- a",
        "On 1 wrote: > a ",
        "-",
    ],
)
def test_odd_texts_take_linear_time(unit):
    start = time.process_time()
    for opening in ("a</b>\n", "<html><p>", "a\nhttp://"):
        split_blocks(opening + unit * 50_000)
    assert time.process_time() - start < 5
