// A style sheet that a part of the page brings along as text, so that a first visit does not load it.
declare module "*.lazy.css" {
  const text: string;
  export default text;
}
