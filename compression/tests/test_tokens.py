import base64
import inspect
import json
import random
import textwrap

import bpe_openai
import pytest
from histories import order

from toolhaft.compression import estimate_tokens

SAMPLES = {
    "english": "The ferry left an hour late, as the harbour master would not let it sail until the fog had lifted. "
    "Most of the passengers didn't mind. They bought coffee, read their newspapers, and watched the gulls quarrel "
    "over a crust. Only the courier, who had promised a delivery before noon, kept looking at his watch.",
    "json": json.dumps([order(n) for n in range(5)]),
    "compact json": json.dumps([order(n) for n in range(5)], separators=(",", ":")),
    "indented json": json.dumps([order(n) for n in range(5)], indent=2),
    "code": inspect.getsource(textwrap),
    "chinese": "渡轮晚点了一个小时，因为港务长要等到大雾散去才允许开船。大多数乘客并不在意，他们买了咖啡，读着报纸，"
    "看海鸥争抢面包。我想查询一下我的订单状态，如果还没有发货，请帮我修改收货地址，并把退款退回到原来的银行卡。",
    "traditional chinese": "渡輪晚點了一個小時，因為港務長要等到大霧散去才允許開船。"
    "大多數乘客並不在意，他們買了咖啡，讀著報紙，看海鷗爭搶麵包。"
    "我想查詢一下我的訂單狀態，如果還沒有發貨，請幫我修改收貨地址，並把退款退回到原來的銀行卡。",
    "technical chinese": "这个函数首先读取配置文件，然后连接数据库并执行查询。"
    "如果连接失败，程序会自动重试三次，每次间隔两秒。"
    "请注意，返回的结果需要经过验证才能写入缓存，否则可能导致数据不一致的问题。",
    "base64": base64.b64encode(random.Random(1).randbytes(3000)).decode(),
    "hex": random.Random(1).randbytes(2000).hex(),
    "japanese": "霧が晴れるまで港長が出航を許可しなかったため、フェリーは一時間遅れて出発しました。ほとんどの乗客は"
    "気にせず、コーヒーを買って新聞を読んでいました。注文の状況を確認して、"
    "まだ発送されていなければ住所を変更してください。",
    "korean": "안개가 걷힐 때까지 항만 관리자가 출항을 허락하지 않아서 여객선은 한 시간 늦게 출발했습니다. "
    "대부분의 승객은 신경 쓰지 않고 커피를 사서 신문을 읽었습니다. "
    "주문 상태를 확인하고 아직 발송되지 않았다면 주소를 변경해 주세요.",
}


@pytest.mark.parametrize("kind", SAMPLES)
def test_the_estimate_is_within_15_percent_of_o200k_and_not_below_it(kind):
    exact = len(bpe_openai.get_encoding("o200k_base").encode(SAMPLES[kind]))
    assert 1 <= estimate_tokens(SAMPLES[kind]) / exact <= 1.15


def test_no_text_is_no_tokens():
    assert estimate_tokens("") == 0
