"""What mail clients and letter writers put around a message, in many languages. All are in lower case."""


def _listed(phrases: str) -> list[str]:
    return [phrase.strip() for line in phrases.strip().splitlines() for phrase in line.split("|")]


CLOSINGS = _listed("""
    best regards|kind regards|kindest regards|warm regards|warmest regards|with best regards|with kind regards|regards
    with regards|best wishes|sincerely|sincerely yours|yours sincerely|yours faithfully|yours truly|respectfully yours
    thanks and regards|thanks & regards|thanks and best regards|thanks and kind regards|many thanks and kind regards
    mit freundlichen grüßen|mit freundlichem gruß|freundliche grüße|viele grüße|beste grüße|liebe grüße|schöne grüße
    mit freundlichen grüssen|mit freundlichem gruss|freundliche grüsse|viele grüsse|beste grüsse|liebe grüsse|mfg
    mit freundlichen gruessen|mit besten grüßen|herzliche grüße|hochachtungsvoll|danke und gruß|danke und viele grüße
    vielen dank und viele grüße|vielen dank und freundliche grüße
    cordialement|bien cordialement|très cordialement|bien à vous|sincères salutations|meilleures salutations|cdlt
    salutations distinguées|respectueusement
    atentamente|saludos cordiales|un cordial saludo|un saludo|cordialmente|atenciosamente|com os melhores cumprimentos
    melhores cumprimentos|cordiali saluti|distinti saluti|un cordiale saluto|salutacions cordials|atentament
    cu stimă|cu respect|met vriendelijke groet|met vriendelijke groeten|vriendelijke groet|vriendelijke groeten
    hoogachtend|mvg|med vänliga hälsningar|med vänlig hälsning|vänliga hälsningar|med venlig hilsen|venlig hilsen
    med vennlig hilsen|vennlig hilsen|mvh|ystävällisin terveisin|parhain terveisin|lugupidamisega|ar cieņu|pagarbiai
    z poważaniem|z wyrazami szacunku|pozdrawiam|pozdrawiam serdecznie|s pozdravem|s pozdravom|s úctou|üdvözlettel
    tisztelettel|s poštovanjem|srdačan pozdrav|lep pozdrav|saygılarımla|saygılarımızla|iyi çalışmalar|İyi çalışmalar
    с уважением|с наилучшими пожеланиями|з повагою|с поштовањем|поздрави|με εκτίμηση|με φιλικούς χαιρετισμούς
    مع خالص التحية|مع أطيب التحيات|مع التحية|تحياتي|وتفضلوا بقبول فائق الاحترام|با احترام|בברכה|בכבוד רב|सादर|भवदीय
    hormat saya|hormat kami|salam hormat|yang benar|trân trọng|lubos na gumagalang|wako mtiifu|wako mwaminifu
    ขอแสดงความนับถือ|此致|此致敬礼|此致敬禮|顺祝商祺|順頌商祺|敬具|よろしくお願いいたします|よろしくお願いします
    よろしくお願い致します|宜しくお願い致します|以上、よろしくお願いいたします|どうぞよろしくお願いいたします
""")

POSTSCRIPTS = _listed("""
    postscript|postscriptum|post scriptum|post-scriptum|addendum|edit|update|btw|by the way|nachtrag|nachsatz|ergänzung
    übrigens|ajout|au fait|posdata|postdata|post data|por cierto|em tempo|pós-escrito|poscritto|naschrift|efterskrift
    etterskrift|tillägg|jälkikirjoitus|dopisek|dodatek|dovětek|dodatok|utóirat|u.i|dipnot|постскриптум|дополнение|кстати
    доповнення|послепис|п.с|п. с|υ.γ|υγ|υστερόγραφο|ملحوظة|ملاحظة|پ.ن|پی‌نوشت|נ.ב|נ"ב|पुनश्च|পুনশ্চ|tái bút|p/s|ป.ล|ปล
    又及|补充|補充|追記
""")
"""What opens a postscript, besides the forms of "P.S."."""

SENT_FROM = _listed("""
    sent from|sent with|sent via|sent using|get outlook|von meinem|von meiner|gesendet von|gesendet mit|von outlook
    diese nachricht wurde von meinem|outlook für|envoyé de|envoyé à partir|envoyé avec|obtenir outlook|enviado d
    télécharger outlook|obtener outlook|obter o outlook|enviat des|inviato da|scarica outlook|ottieni outlook
    verzonden v|verstuurd v|outlook voor|skickat från|sendt fra|lähetetty|wysłane z|wysłano z|odesláno z|odoslané z
    trimis de pe|poslano s|poslato sa|iphone'|iphone’|ipad'|ipad’|az iphone|iphone-|отправлено с|отправлено из
    надіслано з|відправлено з|изпратено от|στάλθηκε από|εστάλη από|أُرسلت من|أرسلت من|مرسل من|تم الإرسال من|נשלח מה
    dikirim dari|dihantar dari|được gửi từ|đã gửi từ|gửi từ|ส่งจาก|发自我的|從我的|从我的|来自我的|获取 outlook
    iphoneから|ipadから|나의 iphone|내 iphone|내 galaxy|मेरे iphone
""")
"""How the line that a device adds begins."""

DEVICES = _listed("""
    iphone|ipad|android|galaxy|samsung|huawei|xiaomi|xperia|pixel|blackberry|outlook|windows|ios|mail|phone|mobil
    tablet|handy|móvil|celular|cellulare|telefon|téléphone|телефон|почт|手机|手機
""")

DEVICE_WORDS = _listed("""
    my|for|the|on|a|app|device|secure|wireless|smart|gesendet|für|meinem|der|mit|mon|de|pour|appareil|mi|para|meu|o|do
    el|mio|il|per|dispositivo|mijn|voor|downloaden|min|för|mojego|mého|môjho|mog|gönderildi|küldve|моего|мого|для
    устройства|мобильной|το|μου|saya|của|tôi
""")
"""The other words in lower case that such a line may have."""

ORIGINALS = _listed("""
    original message|reply message|ursprüngliche nachricht|original-nachricht|originalnachricht|original nachricht
    message d'origine|message d’origine|message original|mensaje original|mensagem original|messaggio originale
    oorspronkelijk bericht|origineel bericht|ursprungligt meddelande|originalmeddelande|oprindelig meddelelse
    opprinnelig melding|alkuperäinen viesti|oryginalna wiadomość|wiadomość oryginalna|původní zpráva|původní e-mail
    pôvodná správa|eredeti üzenet|mesaj original|orijinal mesaj|özgün ileti|исходное сообщение|вихідне повідомлення
    αρχικό μήνυμα|الرسالة الأصلية|הודעה מקורית|pesan asli|tin nhắn gốc|ข้อความต้นฉบับ|原始邮件|原始郵件|邮件原件
    元のメッセージ|원본 메시지|원본 메일
""")

FORWARDS = _listed("""
    forwarded message|begin forwarded message|weitergeleitete nachricht|anfang der weitergeleiteten nachricht
    message transféré|début du message transféré|début du message réexpédié|mensaje reenviado
    inicio del mensaje reenviado|mensagem encaminhada|mensagem reencaminhada|início da mensagem encaminhada
    messaggio inoltrato|inizio messaggio inoltrato|doorgestuurd bericht|begin doorgestuurd bericht
    vidarebefordrat meddelande|videresendt meddelelse|videresendt besked|videresendt melding|välitetty viesti
    wiadomość przekazana|przekazana wiadomość|přeposlaná zpráva|továbbított üzenet|mesaj redirecționat
    yönlendirilen ileti|İletilen ileti|пересылаемое сообщение|пересланное сообщение|переслане повідомлення
    начало переадресованного сообщения|προωθημένο μήνυμα|رسالة معاد توجيهها|הודעה שהועברה|pesan terusan
    thư đã chuyển tiếp|转发的邮件|转发邮件|轉寄的郵件|転送メッセージ|転送されたメッセージ|전달된 메시지
""")

REPLY_ABOVE = _listed("""
    bitte geben sie ihre antwort über dieser zeile ein|bitte geben sie ihre antwort oberhalb dieser zeile ein
    bitte antworten sie oberhalb dieser zeile|bitte antworten sie oberhalb dieser linie|antworten sie über dieser zeile
    bitte oberhalb dieser zeile antworten|bitte oberhalb dieser linie antworten|bitte über dieser zeile antworten
    veuillez saisir votre réponse au-dessus de cette ligne|veuillez taper votre réponse au-dessus de cette ligne
    veuillez répondre au-dessus de cette ligne|merci de répondre au-dessus de cette ligne
    répondez au-dessus de cette ligne|répondre au-dessus de cette ligne
    por favor, escriba su respuesta por encima de esta línea|escriba su respuesta por encima de esta línea
    escriba su respuesta encima de esta línea|responda por encima de esta línea|responder por encima de esta línea
    digite sua resposta acima desta linha|por favor, digite sua resposta acima desta linha|responda acima desta linha
    não escreva abaixo desta linha|digita la risposta sopra questa riga|scrivi la tua risposta sopra questa riga
    rispondi sopra questa riga|rispondi sopra questa linea|typ uw antwoord boven deze regel|antwoord boven deze regel
    antwoord boven deze lijn|skriv ditt svar ovanför denna rad|skriv dit svar over denne linje
    skriv svaret ditt over denne linjen|wpisz odpowiedź powyżej tej linii|odpowiedz powyżej tej linii
    lütfen yanıtınızı bu satırın üstüne yazın|введите свой ответ над этой строкой|пишите ответ выше этой строки
    请在此行上方输入您的回复|請在此行上方輸入您的回覆|この行より上に返信を入力してください|이 줄 위에 답장을 입력하세요
""")
"""The whole line by which a help desk marks where a reply ends."""
REPLY_ABOVE += [
    f"{please}{request} {line}"
    for please in ("", "please ")
    for request in _listed("""
        reply above|respond above|write above|type your reply above|write your reply above|enter your reply above
        type your response above|write your response above|reply only above|do not write below|do not reply below
    """)
    for line in ("this line", "the line", "this line to add a comment", "this line to post a comment")
]

SUBJECT_PREFIXES = _listed("""
    re|aw|antw|antwort|sv|vs|r|rif|res|odp|ynt|atb|ats|vá|bls|trả lời|απ|σχετ|отв|ответ|رد|השב|תשובה|回复|回覆|答复|答覆
    返信|회신|답장|fw|fwd|wg|tr|rv|enc|doorst|vb|pd|转发|轉寄|転送
""")
"""What mail clients put before the subject of a reply or a forward."""

AGENT_ROLES = _listed("""
    agent|bot|chatbot|assistant|support|system|operator|advisor|representative|admin|staff|service|helpdesk|desk|care|team
    mitarbeiter|mitarbeiterin|berater|beraterin|assistent|kundenservice|kundendienst|agente|asistente|asesor|soporte
    sistema|operador|conseiller|conseillère|opérateur|système|atendente|assistente|suporte|operatore|medewerker
    konsultant|temsilci|agen|оператор|бот|агент|поддержка|الموظف|الوكيل|الدعم|客服|机器人|オペレーター|상담원
""")
CUSTOMER_ROLES = _listed("""
    visitor|customer|user|client|guest|caller|requester|besucher|kunde|kundin|nutzer|benutzer|gast|visitante|cliente
    usuario|usuário|visiteur|utilisateur|visitatore|utente|bezoeker|klant|klient|müşteri|ziyaretçi|pelanggan|mteja
    клиент|посетитель|пользователь|العميل|الزائر|客户|访客|用户|お客様|고객
""")
"""The words in a speaker's name that tell the two sides of a chat."""

WROTE = _listed("""
    wrote|writes|schrieb|geschrieben|écrit
    escribió|escreveu|scritto|escriure|scris|schreef|geschreven|skrev|skrifaði|kirjoitti
    kirjutas|rakstīja|rašė|napisał|napisała|pisze|napsal|napsala|napísal|napísala|napisao|napisala|napisal|írta|yazdı
    написал|написала|пишет|пише|написав|написа|написао|έγραψε|كتب|كتبت|نوشت|כתב|כתבה|מאת|लिखा|লিখেছেন|menulis|viết
    aliandika|ameandika|isinulat|geskryf|작성
""")
WROTE_UNSPACED = _listed("写道|寫道|書きました|のメール|เขียนว่า")

CITING = _listed("said|quoting|zitat|citando|citeren|цитата")
"""Other words by which a line says that a quote follows."""

OPENERS = _listed("on|am|le|el|em|il|op|den|på|dne|dňa|w dniu|pe|pada|vào")
"""The words before an attribution's date, which show where it starts within a line."""

PERSONS = _listed("""
    i|my|me|we|our|you|your|he|she|they|ich|mein|meine|mir|wir|ihr|ihre|sie|er|je|j|vous|votre|nous|yo|usted|ustedes
    eu|você|io|ik|jullie|я|мне|вы|ваш|он|она
""")
"""Words that a writer uses in telling what someone wrote, and a mail client does not."""

WEEKDAYS = [f"on {day}" for day in _listed("monday|tuesday|wednesday|thursday|friday|saturday|sunday")]
WEEKDAYS += [f"{day[:6]}," for day in WEEKDAYS]

HEADERS = {
    "from": _listed("""
        from|von|de|da|van|från|fra|frá|lähettäjä|saatja|od|feladó|de la|kimden|gönderen|от|от кого|від|від кого|από
        من|از|מאת|प्रेषक|dari|từ|kutoka|จาก|发件人|寄件者|寄件人|差出人|送信者|보낸 사람|보낸사람|mittente|expéditeur
    """),
    "sent": _listed("""
        sent|gesendet|envoyé|envoyé le|enviado|enviado el|enviada|enviada em|enviado em|inviato|verzonden|skickat|sendt
        lähetetty|wysłano|wysłane|odesláno|odoslané|elküldve|küldve|trimis|gönderildi|gönderilen|отправлено|надіслано
        στάλθηκε|تاريخ الإرسال|تم الإرسال|נשלח|dikirim|terkirim|đã gửi|ส่ง|发送时间|寄件日期|送信日時|보낸 날짜
    """),
    "date": _listed("""
        date|datum|fecha|data|dato|päivämäärä|dátum|tarih|дата|ημερομηνία|التاريخ|תאריך|tanggal|ngày|วันที่|日期|时间
        日付|日時|날짜
    """),
    "to": _listed("""
        to|an|à|a|pour|para|aan|till|til|vastaanottaja|do|komu|címzett|către|kime|alıcı|кому|προς|إلى|אל|kepada|đến|tới
        ถึง|收件人|收件者|宛先|받는 사람|받는사람|cc|bcc|cci|kopie|kopia|kopi|dw|копия|抄送|副本|참조|reply-to|antwort an
        répondre à|responder a|importance|wichtigkeit|priority|priorität|attachments|anlagen|message-id|mime-version
        content-type|content-transfer-encoding|return-path|in-reply-to|references
    """),
    "subject": _listed("""
        subject|betreff|objet|sujet|asunto|assunto|oggetto|onderwerp|ämne|emne|aihe|teema|temat|předmět|predmet|tárgy
        subiect|konu|тема|относно|θέμα|الموضوع|موضوع|נושא|विषय|subjek|perihal|chủ đề
        tiêu đề|mada|เรื่อง|主题|主旨|件名|제목
    """),
}
"""The labels of a header block. "to" also has the others whose values say nothing."""

FORM_LABELS = _listed("""
    name|nom|nombre|nome|naam|email|e-mail|mail|courriel|correo|phone|telefon|message|nachricht|mensaje|mensagem
    messaggio|bericht|comment|kommentar|description|beschreibung|сообщение|message body|your message|body|comments
    question|enquiry|inquiry|nachrichtentext|ihre nachricht|corps du message|cuerpo del mensaje|corpo da mensagem
    corpo del messaggio|berichttekst|wiadomość|treść wiadomości|zpráva|meddelande|mesaj|メッセージ本文|留言
""")
"""Labels that a web form has and a header block has not."""


def spellings(phrases: list[str]) -> set[bytes]:
    """The phrases as they may be capitalised, in UTF-8 with ASCII in lower case: a kernel can fold no more."""
    cased = [phrase for phrase in phrases if not phrase.isascii()]
    others = [form for phrase in cased for form in (phrase.upper(), phrase.title(), phrase.capitalize())]
    return {phrase.encode().lower() for phrase in phrases + others}
