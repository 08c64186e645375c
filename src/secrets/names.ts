import { SECRET_LISTS, TOKEN_LETTERS } from "./rule.ts";

const { secretAnywhere, secretAtEnd, plainAtEnd, plainPairs, tokenPrefixes } = SECRET_LISTS;
const LONG_RUN = new RegExp(`[A-Za-z0-9]{${TOKEN_LETTERS}}`);
const LONGEST_SECRET = Math.max(...secretAnywhere.map((word) => word.length));

/** Whether an option, a variable or a key of this name holds a secret. */
export function isSecretName(name: string): boolean {
  const words = (name.match(/[A-Z]+[a-z]*|[a-z]+/g) ?? []).map((word) => word.toLowerCase());
  const [last = "", before = ""] = words.toReversed();
  if (plainAtEnd.includes(last) || plainPairs.includes(before + last)) return false;
  if (secretAtEnd.includes(last)) return true;
  let letters = "";
  return words.some((word) => {
    letters = letters.slice(-LONGEST_SECRET) + word;
    return secretAnywhere.some((secret) => letters.endsWith(secret));
  });
}

/** Whether a word is itself a secret. Of one that is `cut`, the start is enough. */
export function isToken(word: string, cut: boolean): boolean {
  return tokenPrefixes.some((prefix) => word.startsWith(prefix)) && (cut || LONG_RUN.test(word));
}
