"""The other ways to say a word, in English, Korean and Japanese, from thesaurus.txt.

Many people prompt in one language and keep notes in another. The file is searched as it stands,
since parsing all of it would take longer than a recall may.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cache, lru_cache
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

from glmem.text.english import stem
from glmem.text.terms import Token, terms_of, tokens

# Words that are common in any talk about code, whatever the project.
#
# A small store cannot show that they are: of five entries, one has `try` and one has `Redis`.

_EVERYDAY = """
able above actually add ago agree ahead already alright always anything anyway around ask away
awesome back bad begin below best better big bigger bit bring btw bye call cant care case change
check clear code come continue cool correct couple day different doesnt done dont down easy either
else end enough even ever every everything exact example excellent explain far faster feel few file
find fine finish first fix follow forget function get give go good got great guess happen hello help
here hey hi hmm hold idea im instead issue ive keep kind know last later least leave left less let
lgtm like line little lol long longer look lot make may maybe mean might mind minute moment move
must nah need never nevermind new next nice no nope not nothing now np off oh ok okay old once one
only oops others out over own part people perfect place please pls point pretty probably problem
proceed put question quick quite ready real really rest right run same say second see seem short
shorter show simple since slower small smaller something sometimes soon sorry sound start still stop
stuff sure take talk tell thank thanks thats thing think though three through thx time today
tomorrow try turn two under understand until up wait want way well whats whole without won work
write wrong yeah yep yes yesterday yet
가자 감사 감사합니다 감사해요 같아 같이 거 거기 것 게 계속 고마워 고맙 고쳐 고쳐줘 관련 괜찮아 그
그거 그건 그걸 그냥 그대로 그래 그래서 그러면 그런데 그럼 그렇게 그리고 근데 나머지 나중 내일 너무
넣어줘 네 다 다른 다시 다음 대신 더 돼 됐다 됐어 되게 되는 되면 때 또 똑같이 마저 만들어 만들어줘
많이 말고 맞는 맞아 먼저 모두 문제 뭔가 미안 바꿔 바꿔줘 바로 방금 방법 보여줘 보자 봐줘 부분 부탁
사용 설명 수 수고 수정 시작 실행 아까 아냐 아니 아니라 아직 안 안녕 안돼 안됨 알겠어 알려줘 어제
없는 없다 없어 없이 여기 오늘 오케이 응 이 이거 이건 이걸 이렇게 이번 이어서 이제 일단 있는 있다
있어 있으면 작업 잘 잠깐 저 전부 정리 제 조금 좀 좋아 좋아요 주세요 지금 진행 추가 코드 파일 하고
하나 하는 하면 하자 한 한번 함수 해봐 해서 해야 해주세요 해줘 확인
お願い はい オーケー コード ファイル 一回 一度 了解 今 今日 作 作業 使 修正 先 入 全部
出 分 前 可以 同 問題 場合 変更 大丈夫 好的 実行 少 待 後 必要 思 感 承知 教 方法
明日 昨日 次 残 直 確認 続 続行 继续 良 行 見 言 説明 谢谢 追加 進 関数 願
""".replace("\n", " ")

_GENERAL = """
abort accept access account across act action active activity adapt address adjust admin advance
affect age agent alert align allow almost alone along alternative although amount analysis analyze
another answer api app appear append application apply approach approve area argument array arrive
article assert assign assume async attach attempt attribute author auto automatic available average
avoid await backend background balance bar base basic batch become behavior behaviour behind believe
benefit beyond binary bind blank block blue board body book boolean border bottom bound box branch
break brief broad browser buffer bug build bump bundle business busy button buy byte calculate
callback cancel capture card carry catch category cause cell center certain chain chance channel
character chart chat child choice choose chunk city claim class clean cleanup cli click client clone
close collect collection color colour column combine command comment commit common company compare
compile complete complex component compute concept condition config configuration configure confirm
conflict connect connection consider consistent console const constant contain container content
context control convert copy core corner cost count country course cover crash create critical cross
current custom customer cut cycle daily dark dashboard data database date dead deal debug decide
decision declare deep default define delay delete demo depend dependency describe description design
detail detect determine dev develop developer development device dialog diff difference difficult
direct direction directory disable discuss display doc document documentation domain double download
draft draw drive drop due dump duplicate dynamic early edge edit editor effect element email empty
enable engine english ensure enter entire entry env environment equal errno error especially event
exceed except exception exclude execute exist exit expand expect experience explicit export expose
expression extend extension external extra extract face fact fail fall false family fast fatal
feature feed feedback fetch field figure fill filter final fit flag flat flow focus folder font foot
footer force form format forward frame framework free frequent fresh friend front frontend full fun
further future game gap general generate git global goal green group grow guard guide half hand
handle handler hang hard hardcoded head header health hear heavy height helper hidden hide high
history hit home hook hope host hour house html http human icon id ignore image immediate impact
implement implementation import important improve include increase indent index indicate info
information init initial inline inner input insert inside install instance int integration interest
interface internal introduce invalid item job join js json jump key label land language large late
latest launch layer layout lead learn length letter level library life light limit liner link list
listen live load local location lock log logic loop lose low machine mail main maintain major manage
manager manual map margin mark master match matter max maximum measure meet member memory mention
menu merge message method middle min minimum minor miss mistake mix mobile mock modal mode model
modify module money month morning multiple name native natural navigate near necessary negative nest
network night node none normal note notice null number object obvious occur odd offer office often
open operation optimize option order origin original output outside overall overflow override pack
package pad page pair panel paper param parameter parent parse partial particular pass past paste
patch path pattern pause pay per percent perform performance period person phase phone pick picture
piece pixel plain plan platform play plugin plus pop popup position positive possible post power pr
practice prefer prefix prepare present press prevent preview previous price primary print prior
priority private process produce product profile program progress project prompt proper property
protect provide public pull purpose push py python quality query quit raise random range rate rather
raw reach react read readme reason receive recent recommend record recreate red redo reduce refactor
refer reference refresh regex register regular reject relate relative reload remain remember remote
remove rename render repeat replace reply repo report repository represent request require reset
resolve resource respond response restart restore result resume retry return reuse reverse revert
review rewrite risk role room root round route row rule runtime safe sample save scale scan schedule
scope screen script scroll search section select self send sense sentence separate sequence serve
server service session set setting setup several shape share shell shift shortcut side sidebar sign
signal silent similar simplify single site situation size skip sleep slight slow smart snippet
solution solve someone sort source space speak spec special specific speed spell spend split spot
src stable stack stage stand standard state statement static status stay stderr stdout step stick
store story straight strange stream strict string strip strong structure stuck study style subject
submit success suggest suite summarize summary support suppose swap switch symbol syntax system tab
table tag target task team temp template temporary term terminal test text theme thread throw tidy
title todo together toggle tool top topic total touch trace traceback track translate treat tree
trigger trim trouble true ts tweak twice type typo ui unable undefined undo unexpected unique unit
unknown unless unused update upgrade upload upper url usage useful user usual util valid validate
value var variable various verify version via video view visible visit walk warn warning watch web
week weird white wide width window wish within wonder word worker workflow world worry worth wrap
year zero
가능 값 개념 개발 개선 결과 경로 경우 공통 관리 구조 구현 기능 기록 기본 기존 기준 날짜 내용 단계
대상 데이터 동작 되돌려 디자인 라인 레이아웃 로그 로직 리뷰 리스트 리팩터링 리팩토링 링크 메뉴 메서드
메시지 목록 문구 문서 문자열 바뀐 반환 발생 버그 버전 버튼 변경 변수 보이 브랜치 빌드 사람 사용자
삭제 상태 색상 생각 생성 서버 서비스 선택 설정 설치 성공 순서 스크롤 스타일 시간 시스템 실패 아래
아이콘 안내 앱 업데이트 에러 연결 예시 예제 오류 옵션 완료 요약 요청 위치 유저 응답 의미 이름
이미지 이상 이유 이전 이후 입력 자동 작성 저장 적용 전체 정도 정보 제거 제목 조건 조회 종료 주석
줄 중복 지원 질문 차이 참고 처리 처음 추천 출력 커밋 컴포넌트 크기 클래스 클릭 타입 탭 테스트
텍스트 페이지 폴더 표시 프로젝트 필드 필요 항목 해결 현재 형식 호출 화면 환경
アイコン アプリ エラー オプション クラス クリック コミット コメント サイズ サーバー サービス
システム スタイル タイトル テキスト テスト データ バグ バージョン ビルド フィールド フォルダ
ブランチ プロジェクト ページ ボタン メッセージ メニュー ユーザー リスト リンク レビュー ログ
一覧 位置 作成 例 保存 値 入力 全体 共通 内容 処理 出力 削除 動作 取得 可能 名前 基本
変数 失敗 完了 実装 対応 対象 形式 情報 意味 成功 戻 接続 改善 整理 文字 文書 既存 日付
時間 更新 書 最初 最後 条件 構造 機能 消 状態 現在 理由 環境 生成 画像 画面 発生 管理
終了 結果 自動 表示 要約 解決 記録 設定 読 調 質問 適用 選択 開発 項目 順番
""".replace("\n", " ")


def is_everyday(term: str) -> bool:
    """Whether a term belongs to talk such as "ok, go on", and so says nothing about a subject."""
    return (len(term) == 1 and term.isascii() and term.isalpha()) or _is_among(_EVERYDAY, term)


def is_general(term: str) -> bool:
    """Whether any project could use the term, as with `button` or `commit`."""
    return _is_among(_GENERAL, term)


@lru_cache(maxsize=4096)
def _is_among(words: str, term: str) -> bool:
    """Whether one of `words` gives this term.

    Only those that look like it are stemmed: stemming them all would slow a hook's start.
    """
    if term.isascii():
        alike = [term[:3] + rest.partition(" ")[0] for rest in words.split(f" {term[:3]}")[1:]]
    else:
        alike = [word for word in words.split() if term in word] if term in words else []
    return term in terms_of(" ".join(alike)).split()


# Typing mistakes. Korean and Japanese need no such rule, since their words match in pieces.

_MIN_MISTYPED_LETTERS = 7
"""Shorter words have too many real neighbours: `commit` and `comfit`, `string` and `spring`."""
_MAX_MISTYPED_LETTERS = 30
_MIN_MEANT_LETTERS = 5


def may_be_mistyped(word: str) -> bool:
    """Whether a word is long enough for a typing mistake to be undone, and not one that we know."""
    if not (word.isascii() and word.isalpha()):
        return False
    if not _MIN_MISTYPED_LETTERS <= len(word) <= _MAX_MISTYPED_LETTERS:
        return False
    term = stem(word.lower())
    is_listed = any(wording(found).terms[:1] == (term,) for found, _ in _beginning(term[:-1]))
    return not (is_listed or is_everyday(term) or is_general(term))


def one_typo_from(word: str, terms: Collection[str]) -> dict[str, str]:
    """The spellings with one letter added, dropped, changed or swapped that give one of `terms`."""
    word, spellings = word.lower(), set[str]()
    for head, tail in ((word[:at], word[at:]) for at in range(len(word) + 1)):
        spellings |= {head + tail[1:], head + tail[1:2] + tail[:1] + tail[2:]}
        spellings |= {head + new + rest for new in ascii_lowercase for rest in (tail, tail[1:])}
    # Stemming is the slow part, so only spellings that begin like one of the terms get that far.
    starts = {term[:_MIN_MEANT_LETTERS] for term in terms if len(term) >= _MIN_MEANT_LETTERS}
    stems = {one: stem(one) for one in spellings if one[:_MIN_MEANT_LETTERS] in starts}
    return {one: term for one, term in stems.items() if term in terms}


# Looking words up in the thesaurus.

FILE = Path(__file__).with_suffix(".txt")
_BETWEEN = ", "
_MOST_TOKENS = 6
"""Of one wording. `k8s` alone has four: itself and its pieces."""


class Wording(NamedTuple):
    """One way to say something."""

    terms: tuple[str, ...]
    """Its terms, without stop words and endings."""
    phrase: str
    """All the terms of an English wording in a row, as in ` log in `. Empty for any other."""

    def place_in(self, line: str) -> int:
        """Where the wording stands in a line of terms with a space on each side; -1 if nowhere."""
        needles = [self.phrase] if self.phrase else [f" {term} " for term in self.terms]
        return min(map(line.find, needles))


Meaning = tuple[Wording, ...]


class Mention(NamedTuple):
    start: int
    end: int
    said: Wording
    meanings: list[Meaning]


def mentions(text: str, found: Sequence[Token]) -> Iterator[Mention]:
    """The longest wordings in a `normal` text with these tokens, except those of small talk."""
    end = 0
    single = [token for token in found if "/" not in token.term]
    for at, token in enumerate(single):
        if token.start < end:
            continue
        is_english = token.term.isascii()
        ahead = single[at : at + _MOST_TOKENS]
        fitting = _english(ahead) if is_english else _unspaced(text, token.start)
        if lines := list(fitting):
            stop, word, _ = max(lines)
            if not all(map(is_everyday, (said := wording(word)).terms)):
                end = stop
                yield Mention(
                    token.start, end, said, [_meaning(n) for e, _, n in lines if e == end]
                )


def _english(ahead: Sequence[Token]) -> Iterator[tuple[int, str, int]]:
    """The end, text and thesaurus line of each English wording that these tokens begin with."""
    first, phrase = ahead[0].term, f" {' '.join(token.term for token in ahead)} "
    # A stem may end in another letter than its word: `policy` gives `polici`.
    start = first[:-1] if len(first) > 3 and first[-1] in "ei" else first
    for word, line in _beginning(start) if len(start) > 1 else ():
        if (its := wording(word).phrase) and phrase.startswith(its):
            yield ahead[its.count(" ") - 2].end, word, line


def _unspaced(text: str, at: int) -> Iterator[tuple[int, str, int]]:
    """The same for Korean and Japanese, where a particle may follow and spaces come and go."""
    places = [n for n in range(at, min(at + 20, len(text))) if text[n] != " "]
    ahead = "".join(text[n] for n in places)
    for word, line in _beginning(ahead[:2]) if len(ahead) > 1 else ():
        if ahead.startswith(joined := word.replace(" ", "")):
            yield places[len(joined) - 1] + 1, word, line


@lru_cache(maxsize=4096)
def wording(word: str) -> Wording:
    found = [token for token in tokens(word) if "/" not in token.term]
    phrase = f" {' '.join(token.term for token in found)} " if word.isascii() else ""
    return Wording(tuple(token.term for token in found if not token.filler), phrase)


@lru_cache(maxsize=4096)
def _beginning(start: str) -> list[tuple[str, int]]:
    """The wordings that begin with `start`, each with the offset of its line in the thesaurus."""
    text, found, needle = _text(), [], f"{_BETWEEN}{start}".encode()
    at = text.find(needle)
    while at >= 0:
        end = text.index(b",", at + 1)
        found.append((text[at + len(_BETWEEN) : end].decode(), text.rfind(b"\n", 0, at) + 1))
        at = text.find(needle, end)
    return found


@lru_cache(maxsize=1024)
def _meaning(line: int) -> Meaning:
    words = _text()[line : _text().index(b",\n", line)].decode().split(_BETWEEN)[1:]
    return tuple(dict.fromkeys(one for one in map(wording, words) if one.terms))


@cache
def _text() -> bytes:
    """The thesaurus without its comments, and with a comma on each side of every wording."""
    lines = (line for line in FILE.read_bytes().splitlines() if line[:1] not in b"#")
    return b"".join(b"%s%s,\n" % (_BETWEEN.encode(), line) for line in lines)
