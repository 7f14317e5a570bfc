"""What the finders know of English, Korean and Japanese words. Any inflection stands for all."""

FILLER = """
a an the this that these those it its they them their we us our ours you your i me my he she his her
is are was were be been being am do does did have has had will would shall should must can could may
might need to of in on at by for from with as into via per and or but so then there here which who
when whenever while if also too just very really quite please always usually generally normally
currently now today still again already ever any all each every some make sure ensure remember note
important fyi reminder rule convention policy standard use used using prefer favor favour preferred preference
like want run ran running live located location stored store kept keep put go goes found find set
get got written write made done given project repo repository codebase team instead rather than
anymore longer thing way fine ok okay allow allowed permit permitted enable enabled turn turned
require required mandatory decide decided decision choose chose chosen switch switched changed moved
raised lowered increased reduced updated bumped happen occur take takes about up out under inside
within because since directory folder dir listen sit reside belong directly first time times only
both value configured expect expected through let try
이 그 저 것 거 수 등 및 또 또는 그리고 때 시 경우 항상 반드시 꼭 늘 언제나 무조건 현재 지금 이제
모든 모두 우리 저희 절대 절대로 사용 이용 실행 진행 작성 수행 적용 선호 프로젝트 저장소 팀 위치 저장
보관 있다 있음 있습니다 있어요 있고 한다 합니다 해요 해야 할 함 하기 하고 하며 하세요 해 해도 해라
하자 하지 했다 된다 됩니다 됨 되어 돼 되지 쓴다 씁니다 써 써요 써야 써도 쓸 씀 쓰기 쓰지 쓰고 쓰세요
둔다 둡니다 둘 돌린다 돌립니다 돌려야 돌릴 바람 필수 필요 허용 가능 활성화 켠다 켜 켜져 결정 변경
먼저 위해 통해 대해 번 개 회 폴더 디렉터리 디렉토리 아래 안에 참고 주의 규칙 직접 더 이상 괜찮다
좋다 원한다 기준
使 使用 利用 実行 実施 行 必 常 必須 必要 現在 今 全 絶対 私 我々 プロジェクト リポジトリ チーム 置
配置 格納 保存 保管 書 記述 作成 事 時 際 場合 為 方 用 好 採用 決定 変更 有効 許可 可能 可 番 個 回
下 配下 以下 内 中 フォルダ ディレクトリ 注意 ルール 直接 先 毎回 動 走 構 良 統一
"""

NEGATIONS = """
not never no cannot nor neither avoid forbidden forbid prohibited banned disallowed disabled disable
off unnecessary optional stop stopped skip
금지 불가 불가능 비활성화 불필요 끈다 꺼 꺼져 끕니다 피한다 피할 지양
禁止 不可 無効 不要 厳禁 避 禁
"""

SYNONYMS = """
database db 데이터베이스 디비 データベース
postgresql postgres psql
kubernetes k8s
javascript js
typescript ts
node nodejs node.js
configuration config configs
environment env 환경 環境
variable var
production prod 운영 프로덕션 本番 プロダクション
development dev 개발 開発
staging 스테이징 ステージング
documentation docs doc document
dependency dep deps 의존성 依存 依存関係
authentication auth
application app
message msg 메시지 메세지
maximum max most limit limited cap capped 최대 제한 最大 上限 制限
minimum min least 최소 最小
delete remove erase drop 삭제 제거
reply answer respond response 답변 응답 대답 回答 返答 応答 返信 返事 答
concise short brief terse 간결 짧게 簡潔 短
before prior 전 이전 前
after 후 이후 뒤 後
indent indentation indented 들여쓰기 インデント
deploy deployment 배포 デプロイ
manage manager management 관리 매니저 管理 マネージャ
package 패키지 パッケージ
test 테스트 テスト
server 서버 サーバ
commit 커밋 コミット
log 로그 ログ
format formatter formatting 형식 形式
region 리전 リージョン
lint linter linting
validate validation
migrate migration
expire expiry expiration
start begin launch
check verify confirm
edit modify
talk communicate
clear flush purge wipe
manual manually hand 수동 手動
automatic automatically auto 자동 自動
daily nightly night
second sec secs s 초 秒 秒間
millisecond ms 밀리초
minute mins 분 分 分間
hour hr hrs h 시간 時間
day 일 日 日間
week 주 週 週間
month 개월 ヶ月
character char chars column 자 글자 文字
tab 탭 タブ
space 스페이스 공백 スペース
english 영어 英語
korean 한국어 한글 韓国語
japanese 일본어 日本語
monday 월요일 月曜 月曜日
tuesday 화요일 火曜 火曜日
wednesday 수요일 水曜 水曜日
thursday 목요일 木曜 木曜日
friday 금요일 金曜 金曜日
saturday 토요일 土曜 土曜日
sunday 일요일 日曜 日曜日
1 one
2 two twice
3 three
4 four
5 five
6 six
7 seven
8 eight
9 nine
10 ten
"""

# Values that exclude each other. After the bar: words that only say what such a value is for.
FAMILIES = """
npm pnpm yarn bun | package manage install dependency node 설치 インストール
pip poetry uv pipenv conda pdm | package manage install dependency python
jest vitest mocha ava jasmine | test runner framework 프레임워크 フレームワーク
pytest unittest nose | test runner framework python 프레임워크 フレームワーク
playwright cypress selenium puppeteer | test
postgresql mysql sqlite mariadb mongodb dynamodb oracle | database engine
redis memcached valkey | cache
kafka rabbitmq sqs nats | queue broker message
black ruff yapf autopep8 flake8 pylint | format lint code python 포맷터 포매터 フォーマッタ
prettier biome eslint dprint | format lint code 포맷터 포매터 フォーマッタ
webpack vite esbuild rollup parcel turbopack | bundler bundle build tool
react vue svelte angular | framework
django flask fastapi | framework
aws gcp azure heroku vercel netlify cloudflare fly.io | host cloud
nginx apache caddy traefik | proxy
docker podman | container
bash zsh fish powershell | shell
vim neovim emacs vscode | editor
maven gradle | build tool
tab space | indent code 칸
single double | quote string
작은따옴표 큰따옴표
シングルクォート ダブルクォート
camelcase snake_case pascalcase kebab-case 카멜케이스 스네이크케이스 キャメルケース スネークケース | name case
main master develop trunk | branch
rebase squash 리베이스 스쿼시 リベース スカッシュ
english korean japanese chinese german french spanish | language
utc kst jst pst est cet gmt | timezone zone
lf crlf
json yaml toml xml csv | format
rest graphql grpc
mit apache-2.0 gpl bsd | license
debug info warn warning trace | level
dark light
red green blue yellow orange purple
tokyo osaka seoul virginia oregon frankfurt 서울 도쿄 오사카 東京 大阪 | region
prisma drizzle typeorm sequelize | orm
redux zustand mobx jotai recoil | state manage
axios fetch | http client
true false
concise detailed verbose
manual automatic
synchronous asynchronous sync async
before after
hourly daily weekly monthly 매일 매주 매월 毎日 毎週 毎月
monday tuesday wednesday thursday friday saturday sunday | week 매주 毎週
millisecond second minute hour day week month year
kb mb gb tb
"""

# Each narrows a statement to one case, so statements that differ in one are about different things.
QUALIFIERS = """
production development staging local locally ci preview sandbox unit integration e2e frontend
backend client mobile web desktop ios android windows linux macos wsl admin guest public private
internal external read upload download maximum minimum old new legacy free paid except unless
primary replica access refresh request input output
로컬 단위 통합 프론트엔드 백엔드 관리자 모바일 제외
ローカル 単体 結合 統合 フロントエンド バックエンド 管理者 モバイル 以外
"""
