// The form's own text in the chosen language, by the rule of screening/translation.py. The server
// supplies TRANSLATIONS, and translates what it sends itself.

const NUMBER = /(?<![\w.])\d+(?:\.\d+)?/g;
export const TRANSLATIONS = JSON.parse(document.getElementById("translations").textContent);
export const language = document.querySelector("select");

export function say(english) {
  const sentences = english.split(/(?<=\.) (?=[A-Z])/).map((sentence) => {
    const numbers = sentence.match(NUMBER);
    const translated = TRANSLATIONS[language.value][sentence.replace(NUMBER, "#")];
    return translated?.replaceAll("#", () => numbers.shift()) ?? sentence;
  });
  return sentences.join(" ");
}

// Notes the form's English while it holds no user's text. Returns a function that translates it.
export function translatorOf(form) {
  const nodes = [...form.querySelectorAll("[aria-label]")].map((each) =>
    each.getAttributeNode("aria-label"),
  );
  const walker = document.createTreeWalker(form, NodeFilter.SHOW_TEXT);
  while (walker.nextNode()) nodes.push(walker.currentNode);
  const originals = nodes.map((node) => [node, node.nodeValue]);
  return () => {
    form.lang = language.value;
    for (const [node, text] of originals) node.nodeValue = text.replace(/\S(.*\S)?/, say);
    for (const prompt of form.querySelectorAll(".prompt [lang]")) {
      prompt.hidden = prompt.lang !== language.value;
    }
  };
}
