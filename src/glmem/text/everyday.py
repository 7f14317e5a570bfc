"""The words of any talk with a coding agent, which say little about what the talk is about.

A small store cannot show that they are common: of five entries, one has `try` and one has `Redis`.
"""

from __future__ import annotations

from functools import cache

from glmem.text.terms import normal, tokens

_ENGLISH = """
able above actually add ago agree ahead alright already always anything anyway around ask away back
bad begin below best better big bit bring call care case change check clear come continue cool
correct couple day different done down easy either else end enough even ever every everything exact
example explain far feel few find fine finish first fix follow forget get give go good got great
guess happen hello help here hey hi hmm hold idea instead issue keep kind know last later least leave
less let like little lol long look lot make may maybe mean might mind minute moment move must need
never new next nice no nope not nothing now off oh ok okay old once one only out over own part people
perfect place please pls point pretty probably problem proceed put question quick quite ready real
really rest right same say second see seem short show simple since small something sometimes soon
sorry sound start still stop stuff sure take talk tell thank thanks thing think though three through
time today tomorrow try turn two under understand until up wait want way well whats whole without
won work wrong yeah yep yes yesterday yet dont doesnt cant im ive thats
code file function line run write
"""
_KOREAN = """
가자 감사 감사합니다 같아 같이 거기 계속 고마워 고쳐 고쳐줘 관련 괜찮아 그거 그건 그걸 그냥 그대로
그래 그래서 그러면 그런데 그럼 그렇게 그리고 근데 나머지 나중 내일 너무 넣어줘 네 다른 다시 다음
대신 돼 됐어 되게 되는 되면 똑같이 마저 만들어 만들어줘 많이 말고 맞아 맞는 먼저 모두 문제 뭔가 미안
바꿔 바꿔줘 바로 방금 방법 보여줘 보자 봐줘 부분 부탁 사용 설명 수고 수정 시작 아까 아니 아니라 아직
안녕 안돼 안됨 알겠어 알려줘 어제 없는 없다 없어 없이 여기 오늘 오케이 응 이거 이건 이걸 이번 이렇게
이제 일단 있는 있다 있어 있으면 작업 잘 잠깐 전부 정리 조금 좀 좋아 좋아요 주세요 지금 진행 추가 하고
하나 하는 하면 하자 한번 해봐 해서 해야 해주세요 해줘 확인 거 것 게 그 다 더 때 또 수 안 이 저 제 한
코드 파일 함수 실행
"""
_JAPANESE = """
はい 了解 承知 お願い 願 続 続行 進 次 今 今日 昨日 明日 先 前 後 全部 残 同 少 一度 一回 大丈夫 確認 修正
変更 追加 作 見 教 直 使 行 出 入 言 思 分 待 問題 場合 必要 方法 説明 作業 感 良 オーケー コード ファイル
関数 実行
"""


@cache
def everyday_terms() -> frozenset[str]:
    return frozenset(token.term for token in tokens(normal(_ENGLISH + _KOREAN + _JAPANESE)))
