;;; macros.el --- the macros of the embedded core  -*- lexical-binding: t -*-

;;;; Definitions

(fset '\` (cons 'macro (symbol-function 'internal--expand-backquote)))
(fset 'lambda (cons 'macro #'(lambda (&rest parts) (list 'function (cons 'lambda parts)))))
(fset 'not 'null)

;; The form that defines NAME, and acts on the `declare' form in BODY.
(fset 'internal--definition
      #'(lambda (name parameters body macro)
          (let* ((doc (and (stringp (car body)) (cdr body) (list (car body))))
                 (rest (if doc (cdr body) body))
                 (declared (eq (car-safe (car rest)) 'declare))
                 (function (list 'function
                                 (cons 'lambda
                                       (cons parameters
                                             (if declared (append doc (or (cdr rest) '(nil))) body)))))
                 (form (list 'defalias (list 'quote name)
                             (if macro (list 'cons ''macro function) function))))
            (if declared
                `(prog1 ,form ,@(internal--declarations name parameters (cdr (car rest))))
              form))))

(fset 'defmacro
      (cons 'macro #'(lambda (name parameters &rest body)
                       (internal--definition name parameters body t))))
(defmacro defun (name parameters &rest body) (internal--definition name parameters body nil))
(defmacro defsubst (name parameters &rest body) (internal--definition name parameters body nil))
(defmacro declare (&rest _) nil)
(defmacro declare-function (&rest _) nil)

(defun internal--declarations (name parameters declarations)
  (mapcan (lambda (declaration)
            (let ((kind (car declaration)) (value (car (cdr declaration))))
              (cond ((eq kind 'indent) (list `(put ',name 'lisp-indent-function ',value)))
                    ((memq kind '(pure side-effect-free)) (list `(put ',name ',kind ',value)))
                    ((not (eq kind 'compiler-macro)) nil)
                    ((symbolp value) (list `(put ',name 'compiler-macro ',value)))
                    (t (list `(put ',name 'compiler-macro
                                   (lambda (,@(nth 1 value) ,@parameters) ,@(nthcdr 2 value))))))))
          declarations))

(defmacro eval-when-compile (&rest body) (list 'quote (eval (cons 'progn body) lexical-binding)))
(defmacro eval-and-compile (&rest body) (list 'quote (eval (cons 'progn body) lexical-binding)))
(defmacro with-no-warnings (&rest body) (cons 'progn body))
(defmacro with-suppressed-warnings (_warnings &rest body) (cons 'progn body))

(defmacro setq-default (&rest pairs)
  (let (forms)
    (while pairs (push `(set-default ',(pop pairs) ,(pop pairs)) forms))
    (cons 'progn (nreverse forms))))

;;;; Control

(defmacro when (test &rest body) (list 'if test (cons 'progn body)))
(defmacro unless (test &rest body) (cons 'if (cons test (cons nil body))))
(defmacro prog2 (first second &rest body) `(progn ,first (prog1 ,second ,@body)))
(defmacro ignore-errors (&rest body) `(condition-case nil (progn ,@body) (error nil)))
(defmacro ignore-error (condition &rest body) `(condition-case nil (progn ,@body) (,condition nil)))

(defmacro handler-bind (handlers &rest body)
  `(handler-bind-1 (lambda () ,@body)
                   ,@(mapcan (lambda (handler) (list `',(ensure-list (car handler)) (nth 1 handler)))
                             handlers)))

(defmacro dolist (spec &rest body)
  (or (consp spec) (signal 'wrong-type-argument (list 'consp spec)))
  (or (<= 2 (length spec) 3) (signal 'wrong-number-of-arguments (list '(2 . 3) (length spec))))
  (let ((tail (make-symbol "tail")))
    `(let ((,tail ,(nth 1 spec)))
       (while ,tail
         (let ((,(car spec) (car ,tail))) ,@body (setq ,tail (cdr ,tail))))
       ,@(nthcdr 2 spec))))

(defmacro dotimes (spec &rest body)
  (let ((end (make-symbol "upper-bound")) (counter (make-symbol "counter")))
    `(let ((,end ,(nth 1 spec)) (,counter 0))
       (while (< ,counter ,end)
         (let ((,(car spec) ,counter)) ,@body)
         (setq ,counter (1+ ,counter)))
       ,@(and (nthcdr 2 spec) `((let ((,(car spec) ,counter)) ,@(nthcdr 2 spec)))))))

(defmacro with-output-to-string (&rest body)
  (let ((chars (make-symbol "chars")))
    `(let* ((,chars nil) (standard-output (lambda (char) (push char ,chars))))
       ,@body
       (concat (nreverse ,chars)))))

(defun internal--thread (forms last)
  (let ((value (car forms)))
    (dolist (step (cdr forms) value)
      (setq step (ensure-list step))
      (setq value (if last `(,@step ,value) `(,(car step) ,value ,@(cdr step)))))))
(defmacro thread-first (&rest forms) (internal--thread forms nil))
(defmacro thread-last (&rest forms) (internal--thread forms t))

;;;; Binding

(defmacro letrec (bindings &rest body)
  `(let ,(mapcar (lambda (binding) (if (consp binding) (car binding) binding)) bindings)
     ,@(mapcan (lambda (binding) (and (cdr-safe binding) (list (cons 'setq binding)))) bindings)
     ,@body))

(defmacro dlet (bindings &rest body)
  `(let (_)
     ,@(mapcar (lambda (binding) `(defvar ,(if (consp binding) (car binding) binding))) bindings)
     (let ,bindings ,@body)))

;; Bindings in which each value is computed only if the one before is not nil.
(defun internal--chain-bindings (bindings)
  (let ((previous t))
    (mapcar (lambda (binding)
              (let ((pair (cond ((symbolp binding) (list binding binding))
                                ((cddr binding) (error "`let' bindings can have only one value-form"))
                                ((cdr binding) binding)
                                (t (list (make-symbol "s") (car binding))))))
                (prog1 `(,(car pair) (and ,previous ,(nth 1 pair)))
                  (setq previous (car pair)))))
            bindings)))

(defmacro if-let* (bindings then &rest else)
  (let ((chain (internal--chain-bindings bindings)))
    `(let* ,chain (if ,(if chain (caar (last chain)) t) ,then ,@else))))
(defmacro when-let* (bindings &rest body) `(if-let* ,bindings (progn ,@body)))
(defmacro and-let* (bindings &rest body)
  (let ((chain (internal--chain-bindings bindings)))
    `(let* ,chain (and ,(if chain (caar (last chain)) t) ,@(and body `((progn ,@body)))))))
(defmacro if-let (bindings then &rest else)
  `(if-let* ,(if (and (<= (length bindings) 2) (nlistp (car bindings))) (list bindings) bindings)
       ,then ,@else))
(defmacro when-let (bindings &rest body) `(if-let ,bindings (progn ,@body)))
(defmacro while-let (bindings &rest body) `(while (when-let* ,bindings ,@body t)))

;; FORM, which is expanded, with each of its tail forms passed through REWRITE.
(defun internal--map-tails (form rewrite)
  (let ((head (car-safe form))
        (in-body (lambda (body)
                   `(,@(butlast body) ,(internal--map-tails (car (last body)) rewrite)))))
    (cond
     ((eq head 'progn) (cons head (funcall in-body (cdr form))))
     ((eq head 'if)
      `(if ,(nth 1 form) ,(internal--map-tails (nth 2 form) rewrite) ,@(funcall in-body (nthcdr 3 form))))
     ((and (memq head '(and or)) (not (cddr form)) (cdr form))
      (internal--map-tails (nth 1 form) rewrite))
     ((and (eq head 'and) (cdr form))
      (internal--map-tails `(if ,(nth 1 form) (and ,@(cddr form))) rewrite))
     ((and (eq head 'or) (cdr form))
      (let ((value (make-symbol "value")))
        (internal--map-tails `(let ((,value ,(nth 1 form))) (if ,value ,value (or ,@(cddr form))))
                             rewrite)))
     ((and (eq head 'cond) (cdr form))
      (let ((clause (nth 1 form)) (others (cons 'cond (cddr form))))
        (internal--map-tails
         (if (cdr clause) `(if ,(car clause) (progn ,@(cdr clause)) ,others) `(or ,(car clause) ,others))
         rewrite)))
     ((and (memq head '(let let*)) (not (internal--binds-special-p (nth 1 form))))
      `(,head ,(nth 1 form) ,@(funcall in-body (cddr form))))
     ((eq head 'condition-case)
      `(,head ,(nth 1 form)
              ,(if (assq :success (nthcdr 3 form))
                   (nth 2 form)
                 (funcall rewrite `(progn ,(nth 2 form))))
              ,@(mapcar (lambda (handler) (cons (car handler) (funcall in-body (cdr handler))))
                        (nthcdr 3 form))))
     (t (funcall rewrite form)))))

(defun internal--binds-special-p (bindings)
  (let (found)
    (dolist (binding bindings found)
      (let ((variable (if (consp binding) (car binding) binding)))
        (when (or (special-variable-p variable) (memq variable macroexp--dynvars))
          (setq found t))))))

(defun internal--mentions-p (form symbol)
  (while (and (consp form) (not (eq (car form) 'quote)) (not (internal--mentions-p (car form) symbol)))
    (setq form (cdr form)))
  (if (consp form) (not (eq (car form) 'quote)) (eq form symbol)))

;; BODY expanded, with the function NAME taken from the variable FUNCTION.
(defun internal--expand-with-function (body name function)
  (let* ((outer (cdr (assq 'function macroexpand-all-environment)))
         (unchanged nil)
         ;; Expansion stops when a macro returns the very form that it was given.
         (quoter (lambda (argument)
                   (cond ((eq argument name) function)
                         (outer (funcall outer argument))
                         ((and unchanged (eq argument (nth 1 unchanged))) unchanged)
                         (t (setq unchanged (list 'function argument)))))))
    (macroexpand-all (cons 'progn body)
                     `((,name . ,(lambda (&rest arguments) `(funcall ,function ,@arguments)))
                       (function . ,quoter)
                       ,@macroexpand-all-environment))))

(defmacro named-let (name bindings &rest body)
  (or lexical-binding (error "`named-let' requires lexical binding"))
  (let* ((variables (mapcar (lambda (binding) (if (consp binding) (car binding) binding)) bindings))
         (values (mapcar (lambda (binding) (car (cdr-safe binding))) bindings))
         (next (mapcar (lambda (variable) (make-symbol (symbol-name variable))) variables))
         (pair (lambda (left right) (mapcar (lambda (item) (list item (pop right))) left)))
         (function (make-symbol (symbol-name name)))
         (result (make-symbol "result"))
         (step (internal--map-tails
                (internal--expand-with-function body name function)
                (lambda (form)
                  (if (and (eq (car-safe form) 'funcall) (eq (nth 1 form) function)
                           (= (length (cddr form)) (length next)))
                      `(progn (setq ,@(apply #'append (funcall pair next (cddr form)))) t)
                    `(progn (setq ,result ,form) nil)))))
         (loop `(let (,result) (while (let ,(funcall pair variables next) ,step)) ,result)))
    (if (internal--mentions-p step function)
        `(letrec ((,function (lambda ,next ,loop))) (funcall ,function ,@values))
      `(let ,(funcall pair next values) ,loop))))

;;;; Places

;; Calls USE with a form that reads PLACE, and a function from a value form to a form that stores it.
;; The arguments of PLACE are evaluated once, before the form that USE returns.
(defun internal--with-place (place use)
  (let* ((head (car-safe place))
         (setter (and (symbolp head) (get head 'internal--setter)))
         (inliner (and (symbolp head) (get head 'compiler-macro))))
    (cond
     ((symbolp place) (funcall use place (lambda (value) (list 'setq place value))))
     ((atom place) (error "%S is not a valid place expression" place))
     ((memq head '(alist-get plist-get))
      (internal--with-place
       (nth (if (eq head 'alist-get) 2 1) place)
       (lambda (list store) (internal--with-entry place list store use))))
     (setter
      (internal--with-values
       (cdr place)
       (lambda (arguments)
         (funcall use (cons head arguments) (lambda (value) (apply setter value arguments))))))
     (t (let ((expansion (if inliner
                             (apply inliner place (cdr place))
                           (macroexpand-1 place macroexpand-all-environment))))
          (if (eq expansion place)
              (error "%S is not a valid place expression" place)
            (internal--with-place expansion use)))))))

;; Calls USE with forms that stand for the values of FORMS, and can be repeated.
(defun internal--with-values (forms use)
  (let* ((bindings nil)
         (names (mapcar (lambda (form)
                          (if (or (numberp form) (keywordp form) (memq form '(nil t))
                                  (eq (car-safe form) 'quote))
                              form
                            (caar (push (list (make-symbol "v") form) bindings))))
                        forms))
         (form (funcall use names)))
    (if bindings `(let* ,(nreverse bindings) ,form) form)))

;; The same as `internal--with-place', for an entry of the alist or plist that LIST reads and STORE sets.
(defun internal--with-entry (place list store use)
  (internal--with-values
   (if (eq (car place) 'alist-get) (cons (nth 1 place) (nthcdr 3 place)) (cddr place))
   (lambda (arguments)
     (let ((key (car arguments)) (options (cdr arguments)) (new (make-symbol "new")))
       (funcall use
                (if (eq (car place) 'alist-get)
                    `(alist-get ,key ,list ,@options)
                  `(plist-get ,list ,key ,@options))
                (lambda (value)
                  `(let ((,new ,value))
                     ,(funcall store (if (eq (car place) 'alist-get)
                                         `(internal--alist-put ,list ,key ,new ,@options)
                                       `(internal--plist-put ,list ,key ,new ,@options)))
                     ,new)))))))

(put 'car 'internal--setter #'(lambda (value cell) `(setcar ,cell ,value)))
(put 'cdr 'internal--setter #'(lambda (value cell) `(setcdr ,cell ,value)))
(put 'nth 'internal--setter #'(lambda (value n list) `(setcar (nthcdr ,n ,list) ,value)))
(put 'aref 'internal--setter #'(lambda (value array n) `(aset ,array ,n ,value)))
(put 'elt 'internal--setter
     #'(lambda (value row n) `(if (listp ,row) (setcar (nthcdr ,n ,row) ,value) (aset ,row ,n ,value))))
(put 'gethash 'internal--setter #'(lambda (value key table &optional _) `(puthash ,key ,value ,table)))
(put 'get 'internal--setter #'(lambda (value symbol property) `(put ,symbol ,property ,value)))
(put 'symbol-value 'internal--setter #'(lambda (value symbol) `(set ,symbol ,value)))
(put 'symbol-function 'internal--setter #'(lambda (value symbol) `(fset ,symbol ,value)))
(put 'symbol-plist 'internal--setter #'(lambda (value symbol) `(setplist ,symbol ,value)))
(put 'default-value 'internal--setter #'(lambda (value symbol) `(set-default ,symbol ,value)))

(defmacro setf (&rest pairs)
  (cond ((/= 0 (logand (length pairs) 1)) (signal 'wrong-number-of-arguments (list 'setf (length pairs))))
        ((cddr pairs) `(progn (setf ,(car pairs) ,(nth 1 pairs)) (setf ,@(cddr pairs))))
        (pairs (internal--with-place (car pairs) (lambda (_ store) (funcall store (nth 1 pairs)))))))

(defmacro push (item place)
  (if (symbolp place)
      (list 'setq place (list 'cons item place))
    (internal--with-values
     (list item)
     (lambda (items)
       (internal--with-place place (lambda (list store) (funcall store `(cons ,(car items) ,list))))))))

(defmacro pop (place)
  (list 'car-safe
        (if (symbolp place)
            `(prog1 ,place (setq ,place (cdr ,place)))
          (internal--with-place
           place
           (lambda (list store)
             (let ((cell (make-symbol "x")))
               `(let ((,cell ,list)) ,(funcall store `(cdr ,cell)) ,cell)))))))
