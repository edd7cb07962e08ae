;;; forms.el --- each kind of form that the decompiler has to find again  -*- lexical-binding: t -*-

;; forms.elc is what Emacs 30 compiles this to, and forms.out what it prints.

(defvar forms-depth 0
  "A variable whose doc string is in the \"file\".")

(defvar forms-declared)

(defun forms-sum (list &optional start)
  "Add up LIST, from START."
  (let ((sum (or start 0)))
    (while list
      (setq sum (+ sum (pop list))))
    sum))

(defun forms-sign (number)
  (cond ((< number 0) 'negative)
        ((> number 0) 'positive)
        (t 'zero)))

(defun forms-choose (a b c)
  (if (and a (or b c)) (list a b) (or (and b c) (not a))))

(defun forms-dispatch (key)
  (cond ((eq key 'one) 1)
        ((memq key '(two pair)) 2)
        ((eq key :three) 3)
        (t (list key))))

(defun forms-match (value)
  (pcase value
    (`(add ,(and (pred numberp) x) ,y) (+ x y))
    (`(,(or 'neg 'minus) ,x) (- x))
    ((or "a" "b") 'letter)
    ((and (pred consp) (guard (cdr value))) 'long)
    (_ 'other)))

(defun forms-counter (step)
  (let ((count 0))
    (lambda () (setq count (+ count step)))))

(defun forms-rotator (list)
  (lambda () (setcar list (1+ (car list))) (setq list (reverse list))))

(defun forms-closures (limit)
  (let ((index 0) (made nil))
    (while (< index limit)
      (let ((own index))
        (push (lambda (&rest more) (cons own more)) made))
      (setq index (1+ index)))
    (mapcar (lambda (function) (funcall function limit)) made)))

(defun forms-guard (thunk)
  (condition-case problem
      (funcall thunk)
    (arith-error 'arithmetic)
    ((void-function void-variable) (cadr problem))
    (:success (list 'fine problem))))

(defun forms-nest (thunk)
  (condition-case nil
      (condition-case problem (funcall thunk) (arith-error problem) (:success 'fine))
    (error 'outer)))

(defun forms-progress (items)
  (let ((seen 0))
    (condition-case nil
        (dolist (item items seen)
          (setq seen (+ seen 10))
          (setq seen (+ seen item)))
      (error (- seen)))))

(defun forms-find (wanted rows)
  (catch 'found
    (dolist (row rows)
      (dolist (cell row)
        (when (equal cell wanted)
          (throw 'found row))))))

(defun forms-protect (thunk)
  (let ((log nil))
    (ignore-errors
      (unwind-protect (push (funcall thunk) log)
        (push 'cleaned log)))
    log))

(defun forms-peek ()
  (list forms-depth (symbol-value 'forms-declared)))

(defun forms-bind (value)
  (let ((forms-depth (1+ forms-depth))
        (forms-declared forms-depth))
    (cons (forms-peek) (let* ((own (list value)) (forms-depth own)) (cons own (forms-peek))))))

(defun forms-order (x)
  (list x (setq x (1+ x)) x (prog1 x (setq x (* x x))) (let ((y (- x))) (setq x y) (* y y)) x))

(defun forms-swap (a b count)
  (dotimes (_ count)
    (setq a (prog1 b (setq b a))))
  (list a b))

(defun forms-search (list)
  (named-let next ((rest list) (sum 0))
    (cond ((null rest) sum)
          ((eq (car rest) 'stop) (list sum))
          ((numberp (car rest)) (next (cdr rest) (+ sum (car rest))))
          (t (next (cdr rest) sum)))))

(defun forms-edit (text)
  (save-current-buffer
    (set-buffer (get-buffer-create "forms"))
    (insert text)
    (save-excursion
      (save-restriction
        (narrow-to-region 2 4)
        (buffer-substring (point-min) (point-max))))))

(defun forms-documented (text)
  (lambda () (:documentation (concat text "!")) text))

(defun forms-constants ()
  (let ((tag (eval-when-compile (make-symbol "tag"))))
    (list (eq tag (car (list tag))) 1.5 "é\n\377" "\x200000" [a (b . c)] ''quoted 100000000000000000000)))

(defun forms-command (count)
  (interactive (list (1+ forms-depth)))
  count)

(defun forms-second (pair)
  (+ (car pair) (car (cdr pair))))

(defmacro forms-twice (form)
  (list 'list form form))

(dolist (result
         (list (forms-sum '(1 2 3)) (forms-sum nil 5)
               (mapcar #'forms-sign '(-1 0 1))
               (mapcar (lambda (bits) (forms-choose (> bits 3) (memq bits '(2 3 6 7)) (= (% bits 2) 1)))
                       '(0 1 2 3 4 5 6 7))
               (mapcar #'forms-dispatch '(one two pair :three four))
               (mapcar #'forms-match '((add 1 2) (add x 2) (neg 3) (minus 4) (neg) "b" 5))
               (let ((counter (forms-counter 2))) (funcall counter) (funcall counter))
               (funcall (forms-rotator (list 1 5)))
               (forms-closures 3)
               (mapcar #'forms-guard (list (lambda () (/ 1 forms-depth)) 'forms-missing (lambda () 7)))
               (mapcar #'forms-nest (list (lambda () (/ 1 forms-depth)) 'forms-missing 'list))
               (forms-progress '(1 2)) (forms-progress '(1 x))
               (forms-find 3 '((1 2) (3 4))) (forms-find 5 '((1)))
               (forms-protect (lambda () 1)) (forms-protect 'forms-missing)
               (forms-bind 'v) (forms-order 2) (forms-swap 1 2 3)
               (forms-search '(1 a 2)) (forms-search '(1 stop 2))
               (forms-edit "abcde")
               (aref (forms-documented "hello") 4)
               (mapcar (lambda (item) (if (stringp item) (append item nil) item)) (forms-constants))
               (eval (cadr (interactive-form 'forms-command)) t)
               (eval '(forms-twice 4) t)))
  (prin1 result)
  (terpri))
