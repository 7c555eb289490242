import random
import unicodedata

import pytest

from proteus_bot.documents.search import best_matches
from proteus_bot.documents.sections import split

# Written by a model: a question, the text that answers it, and another text.
LANGUAGES = {
    "English": ("any allergies?", "She is allergic to nuts.", "Many parcels come late."),
    "German": ("Antrag", "Der Rückerstattungsantrag ist online.", "Der Versand ist kostenlos."),
    "Russian": ("сколько стоит доставка", "Стоимость доставки: 300.", "Возврат за 30 дней."),
    "Greek": ("ΕΠΙΣΤΡΟΦΕΣ", "Η επιστροφή είναι δωρεάν.", "Η αποστολή γίνεται αύριο."),
    "Turkish": ("IŞIK İADE", "Işıkların iadesi ücretsizdir.", "Kargo yarın gelir."),
    "Vietnamese": ("doi tra", "Đổi trả trong 30 ngày.", "Giao hàng miễn phí."),
    "Arabic": ("ارجاع", "يمكن الإِرْجَاع خلال شهر.", "الشحن مجاني."),
    "Hebrew": ("משלוח", "הַמִּשְׁלוֹחַ חינם.", "החזרה תוך חודש."),
    "Hindi": ("किताब", "किताबें वापस की जा सकती हैं।", "कुतुब मीनार दिल्ली में है।"),
    "Thai": ("คืนสินค้าได้ไหม", "ลูกค้าสามารถคืนสินค้าภายในสามสิบวัน", "จัดส่งฟรีทั่วประเทศ"),
    "a short Thai word": ("ยา", "ร้านขายยาเปิดทุกวัน", "จัดส่งฟรีทั่วประเทศ"),
    "Chinese": ("怎么退货", "三十天内可以退货。", "货物明天到。"),
    "one character": ("猫", "我们卖猫粮。", "我们卖狗粮。"),
    "Japanese": ("返品できますか", "30日以内なら返品できます。", "送料は無料です。"),
    "Korean": ("환불", "30일 이내에 환불이 가능합니다.", "배송은 무료입니다."),
    "a short word": ("TV", "We repair a tv.", "We repair an atv."),
    "a number": ("42", "Size ٤٢ fits.", "Size 420 fits."),
    "wide letters": ("iphone", "新しいｉＰｈｏｎｅです", "新しい電話です"),
}


@pytest.mark.parametrize("form", ["NFC", "NFD"])
@pytest.mark.parametrize("language", LANGUAGES)
def test_any_language(language, form):
    query, right, wrong = LANGUAGES[language]
    assert best_matches(query, [wrong, unicodedata.normalize(form, right)], 1) == [1]


def test_only_matches_are_given_and_the_best_first():
    texts = ["green tea", "banks", "tea", "green tea, thanks", ""]
    assert best_matches("thanks green tea", iter(texts), 5) == [3, 0, 2]
    assert best_matches("thanks green tea", texts, 1) == [3]


@pytest.mark.parametrize("query", ["", "?!", "zebra", "\ud800"])
def test_no_match(query):
    assert best_matches(query, ["algebra", ""], 5) == []
    assert best_matches(query, [], 5) == []


@pytest.mark.parametrize("column", [0, 1, 2])
def test_one_row_among_many_alike(column):
    codes = random.Random(0).sample(range(10**6), 5000)
    rows = [
        (f"{n + 10_000}", f"ORD-{code:06}", f"10.0.{n // 99}.{n % 99}")
        for n, code in enumerate(codes)
    ]
    table = "".join(f"{','.join(row)},shipped\n" for row in rows)
    texts = [table[section.start : section.end] for section in split(table)]
    for row in rows[::1234]:
        [best] = best_matches(f"was {row[column]} shipped?", texts, 1)
        assert ",".join(row) in texts[best]
