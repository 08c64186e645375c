/** Commands as their words. What stands in «» must be masked, and all else must stay. */
const words = (line: string) => line.split(" ");
const script = (text: string) => ["sh", "-c", text];

export const EXAMPLES: string[][] = [
  words("app --password=«x» --api-key «hunter2» -token «t» --verbose"),
  words("app --hf_token «a» --clientSecret «b» --wandb-key «c» --db-pass «d» --password2 «e» --secret-key-base «f»"),
  words("env PGPASSWORD=«a» AWS_SECRET_ACCESS_KEY=«b» MYSQL_PWD=«c» API_KEY_2=«d» HOME=/home/me app"),
  words("env CACHE_PASSWORD=«a» JOIN_TOKEN=«b» VAULT_SECRET_ID=«c» app"),
  words("python train.py db.password=«x» +wandb.api_key=«y» model.lr=0.1"),
  words("java -Ddb.password=«x» -Djavax.net.ssl.keyStorePassword=«y» -storepass «z» -Xmx1g"),
  words("spark-submit --conf spark.hadoop.fs.s3a.secret.key=«x» --conf=spark.authenticate.secret=«y» job.py"),
  ["app", "--password=«a b; c'd\"&é»", "--token", "«two words»", "--env=TOKEN=«e f»", "input"],
  words("app --password «-starts-with-dash» --use-auth-token --verbose --password -h db --token"),
  words("app postgres://«me:hunter2»@localhost/db https://«token»@example.org/a.git redis://«:p@ss»@db:6379"),
  words("app amqp://«me:a/b+c»@broker/ --dsn=mysql://«me:it's»@db me:«pw»@tcp(db:3306)/shop"),
  words("curl https://example.org/a?page=2&access_token=«x»&size=3 https://example.org/b?sv=1&sig=«y%3D»"),
  [
    "curl",
    "-H",
    "Authorization: «Bearer x»",
    "--header=X-Api-Key: «y»",
    "-H",
    "Cookie: «a=1; b=2»",
    "-H",
    "Accept: */*",
  ],
  ["app", '{"user":"me","password":"«a \\" b»","token": «12345»,"api_keys": «["c", "d"]»,"max_tokens":5}'],
  ["app", "Server=db;Password=«a&b»;Pwd=«{c;d}»;Database=shop", "host=db password=«x» user=me"],
  words("/usr/bin/mysqldump -uroot -p«hunter2» -P3306 shop"),
  words("curl -u «me:pw» -sSu «me:pw» -u«me:pw» --user=«me:pw» --user-agent a:b -u me"),
  words("sshpass -p «x» redis-cli -a «y» -h db"),
  words("docker login -u me -p «x»"),
  words("aws configure set aws_secret_access_key «x»"),
  words("openssl enc -passin pass:«x»"),
  words(`hub upload «hf_${"aB3".repeat(11)}» model`),
  script("PASSWORD=«x» ./app --token «y» --size 3; echo done"),
  script(`app --password '«a b»' --token="«c \\" d»" --secret «e\\ f» '--api-key=«g'\\''h»' last`),
  script('curl -H "Authorization: «Bearer x»" -d \'{"password": "«y»", "n": 1}\' "https://example.org/?key=«z»"'),
  script('curl -d "{\\"password\\":\\"«x y»\\",\\"n\\":1}" --password \\\n «z» example.org'),
  script("ssh db 'mysql -p«x» shop' && echo Bearer «y»"),
  ["python", "-c", `os.environ["HF_TOKEN"] = "«x»"; login(token='«y»', n=1); run(["app", "--password", "«z»"])`],

  words("train --max-tokens 512 --tokenizer gpt2 --pad_token_id 0 --num-keys 5 --passes 3 --password-file path"),
  words("train --eos-token </s> --max_new_tokens=5 --token-budget 9 --key-size 4 --sort-key name --author me"),
  words("train --bypass 1 --monkey 2 --keyword k --no-password db --secret-name n TOKENIZERS_PARALLELISM=false"),
  words("python reset_password.py users.csv hf_download_all_the_models.py std::key::type --password= x"),
  words("mysql -p shop"),
  words("mkdir -p folder -u a:b"),
  words("app http://example.org:8080/@me http://[::1]:80/a@b file:///a@b git@example.org:a/b image:1@sha256:00"),
  script("PASSWORD= app --password; curl example.org; python -u train.py"),
];

/** The same, for commands whose end was cut off. */
export const CUT_EXAMPLES: string[][] = [
  words("app --password=«hunt»"),
  words("app postgres://«me:hunt»"),
  words("app postgres://«me:a/b»"),
  words("app «ghp_abc»"),
  script("app --password '«a b»"),
];

export const typed = (word: string) => word.replace(/[«»]/g, "");
export const masked = (word: string) => word.replace(/«[^»]*»/g, "***");
