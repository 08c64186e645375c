const MOST_RESULTS = 50_000;

/** Keeps the results of a pure function. It forgets them all when it is full, so that memory stays bounded. */
export function memoize<K, V>(compute: (key: K) => V): (key: K) => V {
  const results = new Map<K, V>();
  return (key) => {
    const known = results.get(key);
    if (known !== undefined || results.has(key)) return known as V;
    if (results.size === MOST_RESULTS) results.clear();
    const result = compute(key);
    results.set(key, result);
    return result;
  };
}
