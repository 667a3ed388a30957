// What a typed number can mean: −0,5, (-0.7), 1e-3, 2×10^-3 or 1/4. There are two ways to read 1,234.

function readings(typed) {
  const text = typed.normalize("NFKC").replace(/[−–—]/g, "-").replace(/。/g, ".").split(/[=≈]/).at(-1).trim();
  const plain = (part) => {
    const inside = part.match(/^([-+]?)\s*\((.*)\)$/);
    if (inside) return (inside[1] === "-" ? -1 : 1) * plain(inside[2].trim());
    const number = part.replace(/\s*[×*·]\s*10\^\(?([-+]?\d+)\)?$/, "e$1").replace(/^([-+])\s+/, "$1").replace(",", ".");
    return /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(number) ? Number(number) : NaN;
  };
  const [above, below = "1", ...more] = text.replace(/^\(([^()]*)\)$/, "$1").split(/[/÷⁄]/).map((x) => x.trim());
  const found = more.length ? [] : [plain(above) / plain(below)];
  if (/^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text)) found.push(Number(text.replaceAll(",", "")));
  return found.filter(Number.isFinite);
}
