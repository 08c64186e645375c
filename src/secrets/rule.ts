/**
 * What counts as a secret on a command line. `mask.ts` applies it, and so does `collectors/core/secrets.cpp`, which
 * gets these lists through the generated header. `tests/secrets/examples.ts` holds both to the same results.
 *
 * A name is split into words at all that is no letter, and where a capital follows a small letter. Case is ignored.
 */
const list = (words: string): string[] => words.trim().split(/\s+/);
const pairs = (firsts: string, seconds: string): string[] =>
  list(firsts).flatMap((first) => list(seconds).map((second) => first + second));

export const SECRET_LISTS = {
  /** A name is secret if any of its words ends in one of these, as in PGPASSWORD. They may span words: API_KEY_2. */
  secretAnywhere: list(`password passwords passwd passphrase secret secrets credential credentials authorization apikey
    apikeys accesskey privatekey authkey accountkey apitoken authtoken accesstoken requirepass masterauth storepass
    keypass`),
  /** These have other meanings too, so they count only as the last word: --hf-token, but not --token-budget. */
  secretAtEnd: list("token key pass pwd pw auth oauth bearer cookie creds jwt pat sig signature sshpass"),
  /** A name that ends in one of these says something about a secret, and does not hold it: --password-file. */
  plainAtEnd: list("file path dir folder fd stdin env name type length len size policy prompt"),
  /** The last two words make a name plain if they are these: --eos-token, --sort-key, --no-password. */
  plainPairs: [
    ...pairs("per max min num pad eos bos eod unk sep cls mask stop start end special image first last", "token"),
    ...pairs("sort cache foreign partition group join public input output label text prompt metric json", "key"),
    ...pairs("forward backward first second single multi one two", "pass"),
    ...pairs("no ask skip", "password pass auth"),
  ],
  /** A secret name that starts so has its value in the next word: an option, a Bearer token, `aws configure set`. */
  valueTakers: list("- Bearer aws_"),
  /** Services start their tokens so. One counts wherever it stands, if it has `TOKEN_LETTERS` letters or digits in a row. */
  tokenPrefixes: list("hf_ ghp_ gho_ ghs_ ghu_ github_pat_ glpat- sk- sk_live_ xoxb- xoxp- AKIA ASIA eyJ"),
} as const;

export const TOKEN_LETTERS = 20;

/** `joined` is only -pVALUE; `any` is also -p VALUE; `pair` is either, if the value is USER:PASSWORD. */
export const VALUE_FORMS = ["joined", "any", "pair"] as const;

/** Options that are secret only after a certain word, which is matched by its start: mysql covers mysqldump. */
export const PROGRAM_OPTIONS: [program: string, option: string, form: (typeof VALUE_FORMS)[number]][] = [
  ["mysql", "-p", "joined"],
  ["mariadb", "-p", "joined"],
  ["7z", "-p", "joined"],
  ["mongo", "-p", "any"],
  ["sshpass", "-p", "any"],
  ["login", "-p", "any"],
  ["redis-cli", "-a", "any"],
  ["sqlcmd", "-P", "any"],
  ["ipmitool", "-P", "any"],
  ["ldap", "-w", "any"],
  ["curl", "-u", "pair"],
  ["curl", "-U", "pair"],
  ["curl", "--user", "pair"],
  ["curl", "--proxy-user", "pair"],
];

export const MASK = "***";
