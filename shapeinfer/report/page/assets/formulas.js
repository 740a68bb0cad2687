// Evaluates rows of [operator, ...operands] on exact integers, as Python would.
// A truth value is 1n or 0n. Undefined stands for "not known", and for a division by zero.

const MOST_BITS = 4096n;

const floorDivide = (a, b) => a / b - BigInt(a % b !== 0n && a < 0n !== b < 0n);
const bitLength = (n) => BigInt(n.toString(2).length);

function squareRoot(n) {
  let root = 1n << (bitLength(n) / 2n + 1n);
  while (root * root > n) root = (root + n / root) / 2n;
  return root;
}

function power(base, exponent) {
  const isSmall = exponent >= 0n && (bitLength(base) - 1n) * exponent <= MOST_BITS;
  return isSmall ? base ** exponent : undefined;
}

const ON_KNOWN = new Map([
  ["+", (terms) => terms.reduce((sum, term) => sum + term)],
  ["-", ([a]) => -a],
  ["*", ([a, b]) => a * b],
  ["//", ([a, b]) => (b ? floorDivide(a, b) : undefined)],
  ["%", ([a, b]) => (b ? a - b * floorDivide(a, b) : undefined)],
  ["**", ([a, b]) => power(a, b)],
  ["min", (all) => all.reduce((a, b) => (a < b ? a : b))],
  ["max", (all) => all.reduce((a, b) => (a > b ? a : b))],
  ["isqrt", ([a]) => (a >= 0n ? squareRoot(a) : undefined)],
  ["ilog2", ([a]) => (a > 0n ? bitLength(a) - 1n : undefined)],
  ["==", ([a, b]) => BigInt(a === b)],
  ["!=", ([a, b]) => BigInt(a !== b)],
  ["<", ([a, b]) => BigInt(a < b)],
  ["<=", ([a, b]) => BigInt(a <= b)],
  [">", ([a, b]) => BigInt(a > b)],
  [">=", ([a, b]) => BigInt(a >= b)],
  ["not", ([a]) => BigInt(!a)],
]);

function applied(operator, operands) {
  const isOpen = operands.includes(undefined);
  const [test, yes, no] = operands;
  switch (operator) {
    case "and":
      return operands.includes(0n) ? 0n : isOpen ? undefined : 1n;
    case "or":
      return operands.includes(1n) ? 1n : isOpen ? undefined : 0n;
    case "if":
      return test === undefined && yes !== no ? undefined : test ? yes : no;
    default:
      return isOpen ? undefined : ON_KNOWN.get(operator)?.(operands);
  }
}

export class Formulas {
  constructor(rows) {
    this.rows = rows;
  }

  /** The places of the rows that these rest on, in order. */
  behind(roots) {
    const found = new Set(roots);
    for (const place of found) {
      for (const operand of this.rows[place]) if (typeof operand === "number") found.add(operand);
    }
    return [...found].sort((a, b) => a - b);
  }

  symbolsIn(root) {
    const rows = this.behind([root]).map((place) => this.rows[place]);
    return new Set(rows.filter(([operator]) => operator === "symbol").map(([, name]) => name));
  }

  /** The values by place, at sizes by name. A symbol without a size may follow from others. */
  evaluate(sizes, places = this.rows.keys()) {
    const values = new Map();
    for (const place of places) {
      const [operator, ...operands] = this.rows[place];
      const [text, meaning] = operands;
      if (operator === "number") values.set(place, BigInt(text));
      else if (operator === "symbol") values.set(place, sizes.get(text) ?? values.get(meaning));
      else
        values.set(
          place,
          applied(
            operator,
            operands.map((operand) => values.get(operand)),
          ),
        );
    }
    return values;
  }
}
