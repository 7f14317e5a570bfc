"""Programmers' words in English, Korean and Japanese.

Many people prompt in one language and keep notes in another. Each line is one meaning. Words of
one language are not taken for each other, since synonyms added nothing when measured.
"""

from __future__ import annotations

from functools import cache, lru_cache

from glmem.text.english import stem
from glmem.text.terms import tokens

_MEANINGS = """
deploy deployment rollout ship 배포 デプロイ
release publish ship 릴리스 릴리즈 출시 リリース 公開
rollback revert 롤백 되돌리 ロールバック 切り戻
production prod 운영 프로덕션 실서버 本番
staging 스테이징 ステージング
hotfix 핫픽스 ホットフィックス
build compile 빌드 컴파일 ビルド コンパイル
pipeline ci 파이프라인 パイプライン
container docker 컨테이너 도커 コンテナ
kubernetes k8s 쿠버네티스
server 서버 サーバー サーバ
restart reboot 재시작 재기동 再起動
outage downtime incident 장애 障害
monitoring 모니터링 監視
alert alarm 알람 경보 アラート
metric 지표 메트릭 メトリクス
log logging logger 로깅 ログ
backup 백업 バックアップ
restore recovery 복구 복원 復元 復旧
dependency library package 의존성 라이브러리 패키지 依存 ライブラリ パッケージ
upgrade bump 업그레이드 アップグレード
version 버전 バージョン
install 설치 インストール
configuration config setting 설정 設定
env 환경변수 環境変数
secret credential 시크릿 비밀키 シークレット
flag toggle 플래그 フラグ
commit 커밋 コミット
branch 브랜치 ブランチ
merge 머지 병합 マージ
rebase 리베이스 リベース
pr 풀리퀘 プルリク
review 리뷰 レビュー
conflict 충돌 競合 コンフリクト
tag 태그 タグ
test spec 테스트 テスト
flaky intermittent sporadic randomly 간헐 가끔 不安定
mock stub fake 모킹 モック スタブ
fixture 픽스처 フィクスチャ
coverage 커버리지 カバレッジ
lint linter 린트 リント
format formatter 포맷 フォーマット
refactor 리팩터링 리팩토링 リファクタ
comment 주석 コメント
documentation docs 문서 ドキュメント
naming 네이밍 명명 命名
convention 컨벤션 規約
database db 데이터베이스 디비 データベース
migration migrate 마이그레이션 マイグレーション
schema 스키마 スキーマ
table 테이블 テーブル
column 컬럼 칼럼 カラム
index 인덱스 インデックス
query 쿼리 クエリ
transaction 트랜잭션 トランザクション
lock 잠금 ロック
deadlock 데드락 교착 デッドロック
concurrent concurrency simultaneous parallel 동시 병렬 同時 並列 並行
replica replication 레플리카 복제 レプリカ
connection 커넥션 연결 接続
seed 시드 シード
backfill 백필
delete remove erase 삭제 지우 지워 削除
duplicate twice double 중복 重複 二重
idempotent idempotency 멱등 冪等
cache 캐시 캐싱 キャッシュ
expire expiry ttl 만료 期限
invalidate stale 무효화 無効化
queue 대기열 キュー
worker 워커 ワーカー
batch 배치 バッチ
cron schedule scheduler nightly 스케줄 크론 スケジュール 定期
retry 재시도 リトライ 再試行
timeout 타임아웃 タイムアウト
async asynchronous 비동기 非同期
sync synchronize 동기화 同期
webhook 웹훅 ウェブフック
endpoint route 엔드포인트 エンドポイント
request 요청 リクエスト
response 응답 レスポンス
header 헤더 ヘッダー
pagination paginate paging 페이지네이션 페이징 ページネーション ページング
throttle throttling ratelimit 스로틀
validation validate 검증 유효성 バリデーション 検証
websocket socket 웹소켓 소켓 ソケット
proxy 프록시 プロキシ
certificate cert tls ssl 인증서 証明書
domain dns 도메인 ドメイン
port 포트 ポート
upload 업로드 アップロード
download 다운로드 ダウンロード
export 내보내기 エクスポート
import 가져오기 インポート
attachment 첨부 添付
storage bucket 스토리지 버킷 ストレージ
image photo picture 이미지 사진 画像 写真
thumbnail 썸네일 섬네일 サムネイル
video 동영상 영상 動画
spreadsheet excel 엑셀 エクセル
encoding charset 인코딩 文字コード エンコード
garbled mojibake 깨짐 깨져 文字化
slow latency sluggish 느려 느림 느리 느린 지연 遅延
performance 성능 性能 パフォーマンス
memory oom 메모리 メモリ
leak 누수 リーク
crash 크래시 クラッシュ
hang freeze stuck 멈춤 멈춰 フリーズ
login signin 로그인 ログイン
logout signout 로그아웃 ログアウト
signup registration 회원가입 가입 登録
authentication auth 인증 認証
permission authorization 권한 権限 認可
role 역할 ロール
password 비밀번호 패스워드 パスワード
token 토큰 トークン
session 세션 セッション
cookie 쿠키 クッキー
encrypt encryption 암호화 暗号化
signature 서명 署名
security 보안 セキュリティ
privacy pii gdpr 개인정보 個人情報
mask redact 마스킹 マスク
audit 감사로그 監査
account 계정 アカウント
user 사용자 유저 ユーザー
customer 고객 顧客
admin administrator 관리자 어드민 管理者
tenant organization org 테넌트 조직 テナント 組織
email mail 이메일 메일 メール
notification notify 알림 通知
push 푸시 プッシュ
sms 문자 ショートメール
message 메시지 メッセージ
template 템플릿 テンプレート
phone 전화번호 휴대폰 電話
address 주소 住所
location coordinates gps 위치 좌표 位置 座標
map 지도 地図
distance 거리 距離
search 검색 検索
sort sorting 정렬 ソート 並び替
filter 필터 フィルタ
report 리포트 보고서 レポート
statistics stats analytics 통계 統計
dashboard 대시보드 ダッシュボード
chart graph 차트 그래프 グラフ
payment pay checkout 결제 決済 支払
refund reimburse 환불 返金
cancel cancellation 취소 キャンセル 取消
order 주문 注文
cart basket 장바구니 カート
product 상품 商品
inventory stock 재고 在庫
price pricing 가격 価格
amount money 금액 金額
currency 통화 通貨
rounding rounded 반올림 절사 端数 四捨五入
tax vat 세금 부가세 消費税 税金
fee commission 수수료 手数料
discount 할인 割引
coupon voucher 쿠폰 クーポン
invoice 청구서 인보이스 請求書
receipt 영수증 領収書
subscription 구독 サブスク
settlement payout 정산 精算
shipping delivery 배송 배달 配送 配達
reservation booking 예약 予約
date 날짜 日付
timezone utc 시간대 타임존 タイムゾーン
midnight 자정 深夜
holiday 공휴일 휴일 祝日
weekend 주말 週末
friday 금요일 金曜
translation translate i18n localization locale 번역 다국어 翻訳 多言語
korean 한글 한국어 韓国語
japanese 일본어 日本語
english 영어 영문 英語
screen page 화면 画面
button 버튼 ボタン
modal dialog popup 모달 팝업 モーダル ダイアログ
form 입력폼 フォーム
keyboard 키보드 キーボード
scroll 스크롤 スクロール
layout 레이아웃 レイアウト
style css 스타일 スタイル
color colour 색상 컬러 カラー
font 폰트 글꼴 フォント
icon 아이콘 アイコン
theme 테마 テーマ
animation 애니메이션 アニメーション
component 컴포넌트 コンポーネント
render 렌더링 レンダリング 描画
accessibility a11y 접근성 アクセシビリティ
browser 브라우저 ブラウザ
safari 사파리
chrome 크롬
mobile 모바일 モバイル
android 안드로이드 アンドロイド
ios iphone 아이폰
windows 윈도우
mac macos macbook 맥북
simulator emulator 시뮬레이터 에뮬레이터 シミュレータ
offline 오프라인 オフライン
background 백그라운드 バックグラウンド
deeplink 딥링크 ディープリンク
redirect 리다이렉트 リダイレクト
redis 레디스
kafka 카프카
slack 슬랙
python 파이썬
postgres postgresql 포스트그레스
script 스크립트 スクリプト
type 타입 型定義
enum 열거형 列挙
exception 예외 例外
event 이벤트 イベント
hook フック
thread 스레드 쓰레드 スレッド
model 모델 モデル
training 학습 学習
dataset 데이터셋 データセット
"""
_LONGEST = 12
_FIRST_LETTERS = 3


@lru_cache(maxsize=4096)
def translations(word: str) -> tuple[tuple[str, ...], ...]:
    """The terms of each translation of a word as it was typed: `배포를` gives `deploy`."""
    word = word.casefold()
    if word.isascii():
        wanted = stem(word)
        entries = [e for e in _by_start().get(word[:_FIRST_LETTERS], ()) if stem(e) == wanted]
    else:  # A particle may follow, or another noun stand before it.
        pieces = (word[i:j] for i in range(len(word)) for j in range(i + 2, i + _LONGEST))
        entries = sorted((p for p in pieces if p in _lines()), key=len)[-1:]
    lines = (line for entry in entries for line in _lines()[entry])
    others = dict.fromkeys(o for line in lines for o in line if _script(o) != _script(entries[0]))
    found = (tuple(token.term for token in tokens(o) if not token.filler) for o in others)
    return tuple(filter(None, found))


def _script(word: str) -> str:
    return "latin" if word.isascii() else "hangul" if word[0] >= "가" else "japanese"


@cache
def _lines() -> dict[str, list[list[str]]]:
    found: dict[str, list[list[str]]] = {}
    for line in map(str.split, _MEANINGS.splitlines()):
        for word in line:
            found.setdefault(word, []).append(line)
    return found


@cache
def _by_start() -> dict[str, list[str]]:
    """Stemming every English word would take longer than a whole recall may."""
    found: dict[str, list[str]] = {}
    for word in filter(str.isascii, _lines()):
        found.setdefault(word[:_FIRST_LETTERS], []).append(word)
    return found
